"""The page's layout. Gradio holds the form; the scripts in components/page draw all the rest."""

from typing import Any

import gradio as gr

from app.server import endpoints
from app.server.context import ServerContext
from app.server.page_request import PAGE_METHODS, PAGE_PRESET
from decodelens.backend.loading.device import describe_device, device_problem, pick_device
from decodelens.methods.common.registry import METHODS

SCRIPT = "import(new URL('lens/static/page.js', document.baseURI))"
TITLE = """
<header class="dl dl-masthead">
  <h1>DecodeLens</h1>
  <p>See how vision-language models decode: ATED and CAMD, beside fair baselines.</p>
  <span class="dl-device" title="Where the models run"></span>
  <details class="dl-device-hint" hidden><summary>GPU not in use</summary><p></p></details>
</header>
"""
# As text, since a card's name or a path could hold markup or `${...}`.
SHOW_DEVICE = """
element.querySelector('.dl-device').textContent = props.device;
element.querySelector('.dl-device-hint p').textContent = props.hint;
element.querySelector('.dl-device-hint').hidden = !props.hint;
"""


def _masthead(context: ServerContext) -> gr.HTML:
    # The hint names the interpreter's path, which is not for strangers.
    problem = None if context.hosted else device_problem()
    return gr.HTML(
        html_template=TITLE,
        js_on_load=SHOW_DEVICE,
        apply_default_css=False,
        device=describe_device(pick_device()),
        hint=str(problem or ""),
    )


def _widget(name: str, **options: Any) -> gr.HTML:
    """An empty place for a script to fill. No text of a user or a model passes a template."""
    return gr.HTML(
        html_template=f'<div class="dl dl-{name}"></div>',
        js_on_load=f"{SCRIPT}.then((page) => "
        f"page.mount('{name}', element.firstElementChild, {{ trigger, watch, props, upload }}))",
        apply_default_css=False,
        **options,
    )


def _call(function: str) -> str:
    return f"async (...values) => (await {SCRIPT}).{function}(values)"


def build_page(context: ServerContext) -> gr.Blocks:
    page = endpoints.Blocks(title="DecodeLens", analytics_enabled=False, fill_width=True)
    with page:
        _masthead(context)
        with gr.Tabs():
            with gr.Tab("Compare"), gr.Row(elem_id="dl-columns"):
                with gr.Column(scale=0, min_width=340, elem_id="dl-form"):
                    form, run, stop = _form(context)
                    text, check_text = _pasted_text()
                with gr.Column(scale=1, min_width=340):
                    viewer = _widget("viewer")
            with gr.Tab("Benchmarks"):
                _widget("benchmarks")
        feed = _widget("feed", elem_id="dl-feed")

        def on(triggers: list[Any], function: str, inputs: Any = None, outputs: Any = None) -> None:
            gr.on(triggers, None, inputs, outputs, js=_call(function), api_visibility="private")

        def leave(request: gr.Request) -> None:
            context.queue.stop(request.session_hash)

        on([page.load, *(field.change for field in form)], "formChanged", form)
        on([run.click, form[0].submit], "run", form)
        on([check_text.click], "checkText", [*form, text])
        on([stop.click], "stop")
        on([viewer.select], "formValues", None, form)
        streaming = feed.submit(
            endpoints.page_stream(context),
            outputs=feed,
            show_progress="hidden",
            trigger_mode="multiple",
            api_visibility="undocumented",
        )
        streaming.failure(None, js=_call("connectionLost"), api_visibility="private")
        page.unload(leave)
        gr.api(endpoints.compare_endpoint(context), api_name="compare")
    # The waiting is done in `RunQueue`, which gives places and refuses when it is full.
    page.queue(default_concurrency_limit=None, max_size=1000)
    return page


def _form(context: ServerContext) -> tuple[list[Any], gr.Button, gr.Button]:
    """The fields come back in the order that components/page/form.js names them."""
    _widget("dropzone")
    prompt = gr.Textbox(
        label="Question", lines=2, max_lines=8, placeholder="What is in this picture?"
    )
    with gr.Row():
        run = gr.Button("Run", variant="primary", elem_id="dl-run", min_width=120, scale=2)
        stop = gr.Button("Stop", elem_id="dl-stop", min_width=80, scale=1)
    _widget("notice")
    _widget("gallery")
    lineups = [(lineup.title, name) for name, lineup in context.lineups.items()]
    lineup = gr.Dropdown(
        lineups, value=lineups[0][1], label="Line-up", filterable=False, interactive=True
    )
    titles = [(method.title, name) for name, method in METHODS.items()]
    methods = gr.CheckboxGroup(
        titles, value=list(PAGE_METHODS), label="Methods", elem_id="dl-methods", interactive=True
    )
    preset = gr.Radio(
        [("Tuned", "tuned"), ("Paper", "paper")],
        value=PAGE_PRESET,
        label="Preset",
        info="The papers' own settings, or those that measured best on train2017.",
        interactive=True,
    )
    with gr.Accordion("Settings", open=False):
        own = gr.Textbox(
            label="Your own models",
            info="Hub ids or folders, between commas. They replace the line-up.",
            visible="hidden" if context.hosted else True,
            interactive=True,
        )
        with gr.Row():
            numbers = [
                gr.Number(value, label=label, precision=0, min_width=70, interactive=True)
                for label, value in (("New tokens", 64), ("Seed", 0), ("Frames", 4))
            ]
        detail = gr.Radio(
            [("One tile", "low"), ("Many tiles", "high")],
            value="high" if pick_device().type == "cuda" else "low",
            label="Detail",
            interactive=True,
        )
        check = gr.Checkbox(
            True,
            label="Check the answers",
            info="Afterwards, ask the models about each thing that an answer names.",
            interactive=True,
        )
        _widget("settings")
    return [prompt, lineup, methods, preset, own, *numbers, detail, check], run, stop


def _pasted_text() -> tuple[gr.Textbox, gr.Button]:
    with gr.Accordion("Check your own text", open=False):
        text = gr.Textbox(
            label="Text to check",
            info="In English, about the image or video above: another model's caption, say.",
            lines=4,
            max_lines=12,
            interactive=True,
        )
        return text, gr.Button("Check this text")

"""The page's layout. Gradio holds the form; the scripts in components/page draw all the rest."""

from collections.abc import Iterable
from typing import Any

import gradio as gr

from app.server import endpoints
from app.server.context import ServerContext
from decodelens.backend.local.loading.device import describe_device, pick_device

SCRIPT = "import(new URL('lens/static/page.js', document.baseURI))"
NUMBERS = (("max_new_tokens", "New tokens", 64), ("seed", "Seed", 0), ("frames", "Frames", 4))
TITLE = """
<header class="dl dl-masthead">
  <h1>DecodeLens</h1>
  <p>How vision-language models choose words</p>
</header>
"""


def _widget(name: str, **options: Any) -> gr.HTML:
    """An empty element for a script to fill, so that no text passes through a Gradio template."""
    return gr.HTML(
        html_template=f'<div class="dl dl-{name}"></div>',
        js_on_load=f"{SCRIPT}.then((page) => "
        f"page.mount('{name}', element.firstElementChild, {{ trigger, props }}))",
        apply_default_css=False,
        **options,
    )


def _call(function: str, fields: Iterable[str] = ()) -> str:
    """JavaScript that calls an export of page.js with Gradio's positional values, by name."""
    named = ", ".join(f"{name}: values[{index}]" for index, name in enumerate(fields))
    return f"async (...values) => (await {SCRIPT}).{function}({{ {named} }})"


def _fetch(function: str, fields: Iterable[str]) -> str:
    row = ", ".join(f"values.{name}" for name in fields)
    return f"async () => {{ const values = (await {SCRIPT}).{function}(); return [{row}]; }}"


def build_page(context: ServerContext) -> gr.Blocks:
    page = gr.Blocks(title="DecodeLens", analytics_enabled=False, fill_width=True)
    with page:
        gr.HTML(html_template=TITLE, apply_default_css=False, elem_id="dl-title")
        with gr.Tabs(elem_id="dl-tabs"):
            with gr.Tab("Compare"), gr.Row(elem_id="dl-columns"):
                with gr.Column(scale=0, min_width=300, elem_id="dl-form"):
                    form, run, stop = _form()
                    with gr.Accordion("Settings", open=False, elem_id="dl-settings"):
                        form |= _settings(context)
                        form["text"], check_text = _pasted_text()
                        _widget("settings")
                    _widget("device-label", device=describe_device(pick_device()))
                with gr.Column(scale=1, min_width=340):
                    _widget("viewer", elem_id="dl-viewer")
            with gr.Tab("Batch"):
                _widget("batch")
            with gr.Tab("Benchmarks"):
                _widget("benchmarks")
        feed = _widget("feed", elem_id="dl-feed")

        fields = list(form.values())

        def on(triggers: list[Any], js: str, inputs: Any = None, outputs: Any = None) -> None:
            gr.on(
                triggers,
                None,
                inputs,
                outputs,
                js=js,
                trigger_mode="multiple",
                api_visibility="private",
            )

        on([page.load, *(field.change for field in fields)], _call("formChanged", form), fields)
        on([run.click, form["prompt"].submit], _call("run", form), fields)
        on([check_text.click], _call("checkText", form), fields)
        on([stop.click], _call("stop"))
        on([feed.select], _fetch("formValues", form), outputs=fields)
        feed.submit(
            endpoints.start_endpoint(context),
            show_progress="hidden",
            trigger_mode="multiple",
            api_visibility="undocumented",
        )
        gr.api(endpoints.compare_endpoint(context), api_name="compare")
    # Runs wait in `RunQueue`, which reports their positions and refuses when it is full.
    page.queue(default_concurrency_limit=None, max_size=1000)
    return page


def _form() -> tuple[dict[str, Any], gr.Button, gr.Button]:
    """The part of the form that is always in view: its fields, Run and Stop."""
    _widget("thread", elem_id="dl-thread")
    _widget("dropzone")
    prompt = gr.Textbox(
        label="Question",
        lines=2,
        max_lines=8,
        placeholder="What is in this picture?",
        elem_id="dl-prompt",
    )
    run = gr.Button("Run", variant="primary", elem_id="dl-run")
    # Stop appears below Run, where the second click of a double click cannot reach it.
    with gr.Row(elem_id="dl-status"):
        _widget("notice")
        stop = gr.Button("Stop", elem_id="dl-stop", min_width=64, scale=0, size="md")
    _widget("gallery")
    return {"prompt": prompt}, run, stop


def _settings(context: ServerContext) -> dict[str, Any]:
    form: dict[str, Any] = {}
    lineups = [(lineup.title, name) for name, lineup in context.lineups.items()]
    form["lineup"] = gr.Dropdown(
        lineups,
        value=lineups[0][1],
        label="Line-up",
        filterable=False,
        interactive=True,
        elem_id="dl-lineup",
    )
    form["own"] = gr.Textbox(
        label="Your own models",
        info="Hub ids, folders or addresses (http://HOST/v1#NAME), separated by commas. "
        "They replace the line-up.",
        interactive=True,
        elem_id="dl-own-models",  # The page shows it only to the server's owner.
    )
    _widget("owner-hint", elem_id="dl-owner-hint")
    _widget("methods", elem_id="dl-methods")
    form["system"] = gr.Textbox(
        label="System prompt",
        info="Given to every model before the conversation.",
        lines=2,
        max_lines=6,
        interactive=True,
    )
    with gr.Row():
        for name, label, value in NUMBERS:
            form[name] = gr.Number(value, label=label, precision=0, min_width=70, interactive=True)
    form["detail"] = gr.Radio(
        [("One tile", "low"), ("Many tiles", "high")],
        value="high" if pick_device().type == "cuda" else "low",
        label="Detail",
        interactive=True,
    )
    form["thinking"] = gr.Checkbox(
        False,
        label="Thinking",
        info="Let a reasoning model think before it answers. Thinking counts as new tokens.",
        interactive=True,
    )
    form["check"] = gr.Checkbox(
        True,
        label="Check the answers",
        info="Afterwards, ask the models about each thing that an answer names.",
        elem_id="dl-check",
        interactive=True,
    )
    return form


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

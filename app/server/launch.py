"""Start the page."""

import signal
import threading
import time

import gradio as gr
from gradio.themes.utils.fonts import Font
from starlette.middleware import Middleware

from app.page.layout import build_page
from app.server import uploads
from app.server.context import ServerContext
from app.server.guard import Guard
from app.server.listeners import Listeners
from app.server.openai.routes import openai_routes
from app.server.routes import routes
from components import PAGE, STYLES
from decodelens.errors import InputError
from decodelens.limits import limit

SHEETS = (*(path.name for path in STYLES), "page.css", "benchmarks.css")
HEAD = "".join(f'<link rel="stylesheet" href="lens/static/{name}">' for name in SHEETS)


def serve(context: ServerContext, port: int | None, open_browser: bool) -> None:
    theme = gr.themes.Base(
        primary_hue="indigo",
        neutral_hue="slate",
        # The system's own, so that no font is fetched.
        font=[Font(name) for name in ("system-ui", "Segoe UI", "Helvetica", "sans-serif")],
        font_mono=[Font(name) for name in ("ui-monospace", "Consolas", "monospace")],
    ).set(button_primary_background_fill="*primary_600")
    threading.Thread(target=_keep_sweeping, args=[context], daemon=True).start()
    threading.Thread(target=context.queue.keep_stopping_unattended, daemon=True).start()
    middleware = [Middleware(Guard), Middleware(Listeners, context.queue)]
    page = build_page(context)
    try:
        _, address, _ = page.launch(
            server_name=context.host,
            server_port=port,
            inbrowser=open_browser,
            share=False,
            quiet=True,
            prevent_thread_lock=True,
            theme=theme,
            head=HEAD,
            favicon_path=PAGE / "icon.svg",
            footer_links=["api"],
            max_file_size=limit("megabytes") * 10**6,
            max_threads=limit("queue") + 40,  # Each waiting visitor holds one.
            run_history=False,
            enable_monitoring=False,
            ssr_mode=False,
            app_kwargs={
                "routes": routes(context) + openai_routes(context),
                "middleware": middleware,
            },
        )
    except (OSError, OverflowError) as error:
        raise InputError(
            f"No port is free to serve on at {context.host}; try another --port."
        ) from error
    print(f"DecodeLens is at {address} (Ctrl-C ends it)", flush=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that uploads are cleared away.
    try:
        while True:
            time.sleep(3600)
    finally:
        context.prefetcher.close()
        context.queue.stop_all()
        page.close(verbose=False)


def _keep_sweeping(context: ServerContext) -> None:
    while True:
        time.sleep(uploads.SWEEP_SECONDS)
        uploads.sweep()
        context.jobs.sweep()

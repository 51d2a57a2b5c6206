"""DecodeLens. With no arguments it serves the page; `--help` lists the other commands."""

from app.commands.cli import main

if __name__ == "__main__":
    raise SystemExit(main())

"""Serve the app, to yourself or to a class.

examples:
  lqlms serve --show
  lqlms serve --address 0.0.0.0 --origin lab.example.edu:5006 --processes 2
  LQLMS_PASSWORD=... lqlms serve --prefix /lqlms --origin example.edu

GET /health (under the prefix) answers once the server is ready.
"""

import argparse
import gc
import os
import secrets
from pathlib import Path

from lqlms.commands.memory import Attendance, restart_on_system_allocator
from lqlms.parameters import check_number

PASSWORD_VARIABLE = "LQLMS_PASSWORD"
_LOGIN_PAGE = str(Path(__file__).parent.parent / "ui" / "assets" / "login.html")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--port", type=int, default=5006, help="default: 5006")
    add("--show", action="store_true", help="open the app in a browser")
    add("--address", default="127.0.0.1", help="where to listen (default: on this machine only)")
    add(
        "--origin", action="append", default=[], metavar="HOST[:PORT]",
        help="the host that visitors type in their browser; may be repeated",
    )  # fmt: skip
    add("--processes", type=int, default=1, help="server processes, at most one per core (not on Windows)")
    add("--prefix", default="", metavar="/PATH", help="serve under this sub-path, behind a proxy")


def run(options: argparse.Namespace) -> int:
    check_number("--port", options.port, (1, 65535), whole=True)
    check_number("--processes", options.processes, (1, 256), whole=True)
    if options.address not in ("127.0.0.1", "localhost", "::1") and not options.origin:
        raise ValueError("--address needs --origin, the host that visitors type, or no page could connect")

    if options.is_own_process:
        restart_on_system_allocator()

    import panel as pn

    from lqlms import rules
    from lqlms.ui.page import Page
    from lqlms.ui.warmup import FAMILY, warm_up

    attendance = Attendance()

    def new_page() -> Page:
        attendance.arrive()
        pn.state.on_session_destroyed(attendance.leave)
        # Panel sets this as it serves the HTML. If another process did that, styles would come from a CDN.
        pn.state.curdoc.template_variables["dist_url"] = pn.io.resources.LOCAL_DIST
        return Page()

    print("Warming up. The first start compiles, which takes a minute or two.", flush=True)
    # Alone, you would rather wait a second when you first pick a rule. A class should not have to.
    warm_up([*FAMILY, *(kind() for kind in rules.BUILT_IN if options.origin)])
    Page()
    gc.freeze()  # Panel collects garbage whenever a visitor leaves; this spares it the libraries' objects
    gc.set_threshold(*gc.get_threshold()[:2], 500)  # a full collection stops a class for half a second
    password = os.environ.get(PASSWORD_VARIABLE)
    login = {
        "basic_auth": password,
        "cookie_secret": secrets.token_urlsafe(32),
        "login_template": _LOGIN_PAGE,
    }
    pn.serve(
        new_page,
        title="lqlms",
        address=options.address,
        port=options.port,
        websocket_origin=[
            *options.origin,
            *(f"{host}:{options.port}" for host in ("localhost", "127.0.0.1")),
        ],
        prefix=options.prefix,
        num_procs=options.processes,
        liveness="health",
        show=options.show,
        check_unused_sessions_milliseconds=5000,
        **(login if password else {}),
    )
    return 0

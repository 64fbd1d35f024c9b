"""`lqlms serve` as the hosting page describes it, and as installed from a wheel."""

import asyncio
import platform
import re
import shutil
import socket
import subprocess
import sys
import urllib.request
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest
from bokeh.util.token import generate_jwt_token, generate_session_id
from playwright.sync_api import expect
from tornado.websocket import websocket_connect

ROOT = Path(__file__).parent.parent
SERVE = [sys.executable, "-m", "lqlms", "serve"]


async def document_without_a_page(url):
    """What a process sends when another has served the visitor's HTML."""
    token = generate_jwt_token(generate_session_id())
    connection = await websocket_connect(f"{url.replace('http', 'ws')}ws", subprotocols=["bokeh", token])
    await connection.read_message()  # the greeting
    for part in '{"msgid": "1", "msgtype": "PULL-DOC-REQ"}', "{}", "{}":
        connection.write_message(part)
    while '"roots"' not in (message := await connection.read_message()):
        pass
    connection.close()
    return message


def check_that_it_is_live(page):
    page.get_by_role("slider", name="Exponent q").press("Home")
    expect(page.get_by_text("Yours: q = 1 (Nagumo–Noda)")).to_be_visible()


@pytest.mark.skipif(not shutil.which("uv"), reason="builds the wheel with uv")
def test_the_wheel_serves_from_any_folder_and_on_this_machine_only(serve, visit, tmp_path):
    subprocess.run(["uv", "build", "--quiet", "--wheel", "--out-dir", tmp_path, ROOT], check=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    with serve.command(SERVE, cwd=tmp_path / "site") as url:
        check_that_it_is_live(visit(url).page)
        with ThreadPoolExecutor() as pool:  # Playwright has this thread's event loop
            document = pool.submit(asyncio.run, document_without_a_page(url)).result()
        assert "loading.css" in document and "cdn.holoviz.org/panel/1" not in document
        assert any((tmp_path / "site").rglob("*.nbi")), "the server did not run the wheel's code"
        listeners = [
            c for child in psutil.Process().children() for c in child.net_connections() if not c.raddr
        ]
        assert [c.laddr.ip for c in listeners if c.laddr.port == urlsplit(url).port] == ["127.0.0.1"]


@pytest.mark.skipif(not shutil.which("nginx"), reason="needs nginx")
def test_two_processes_with_a_password_under_a_sub_path_behind_nginx(serve, browser, tmp_path, monkeypatch):
    monkeypatch.setenv("LQLMS_PASSWORD", "normalized")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        public = f"localhost:{probe.getsockname()[1]}"
    command = [*SERVE, "--prefix", "/lqlms", "--origin", public, "--processes", "2"]
    with serve.command(command, "/lqlms/health") as health:
        block = re.search(r"```nginx\n(.*?)```", (ROOT / "docs/hosting.md").read_text("utf-8"), re.DOTALL)[1]
        folders = "".join(
            f"{kind}_temp_path {tmp_path};" for kind in ("client_body", "fastcgi", "proxy", "scgi", "uwsgi")
        )
        location = block.replace("5006", str(urlsplit(health).port))
        server = f"listen {public.replace('localhost', '127.0.0.1')}; {location}"
        (tmp_path / "nginx.conf").write_text(
            f"daemon off; master_process off; pid {tmp_path}/pid; error_log stderr; events {{}}"
            f"http {{ access_log off; {folders} server {{ {server} }} }}"
        )
        nginx, page = (
            subprocess.Popen(["nginx", "-e", "stderr", "-c", tmp_path / "nginx.conf"]),
            browser.new_page(),
        )
        try:
            asked = []
            page.route(
                lambda url: urlsplit(url).hostname not in ("localhost", None),
                lambda route: (asked.append(route.request.url), route.abort()),
            )
            page.wait_for_timeout(1000)
            assert urllib.request.urlopen(f"http://{public}/lqlms/health").status == 200
            page.goto(f"http://{public}/lqlms/?q=3")
            for password in "wrong", "normalized":
                expect(page.get_by_role("slider")).to_have_count(0)
                page.locator("[name=username]").fill("student")
                page.locator("[name=password]").fill(password)
                page.locator("[name=password]").press("Enter")
                page.wait_for_timeout(1000)
            expect(page.get_by_text("Yours: q = 3")).to_be_visible()
            check_that_it_is_live(page)
            assert asked == []
        finally:
            page.close()
            nginx.terminate()


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc gives memory back on request")
def test_memory_goes_back_to_the_system_once_half_of_the_visitors_have_left():
    script = """
import asyncio, gc, psutil
from lqlms.commands.memory import Attendance, restart_on_system_allocator
restart_on_system_allocator()
gc.disable()

async def lesson():
    attendance, pages, survivors = Attendance(), [], []
    for _ in range(4):
        attendance.arrive()
        pages.append([str(n) for n in range(400_000)])
        survivors += pages[-1][::5000]
        pages[-1].append(pages[-1])
    print(psutil.Process().memory_info().rss)
    for _ in range(2):
        pages.pop()
        attendance.leave(None)
        await asyncio.sleep(1.3)
        print(psutil.Process().memory_info().rss)

asyncio.run(lesson())
"""
    full, one_left, two_left = map(int, subprocess.check_output([sys.executable, "-c", script]).split())
    assert abs(one_left - full) < 5e6 and two_left < full - 40e6


def test_listening_widely_needs_an_origin():
    done = subprocess.run([*SERVE, "--address", "0.0.0.0"], capture_output=True, text=True, timeout=60)
    assert done.returncode == 1 and "--origin" in done.stderr


def test_a_warm_start_compiles_nothing_and_loads_no_user_interface():
    script = (
        "import sys, lqlms, numba.core.event\n"
        "with numba.core.event.install_recorder('numba:compile') as compiled:\n"
        "    for q in 2, 3, float('inf'):\n"
        "        lqlms.Experiment(rule=lqlms.LqLMS(q=q), trials=4).run().trace.detail()\n"
        "    for rule in lqlms.GNGD(), lqlms.FixedPoint():\n"
        "        lqlms.Experiment(rule=rule, trials=4).run()\n"
        "print(len(compiled.buffer), [name for name in ('panel', 'bokeh') if name in sys.modules])"
    )
    runs = [subprocess.check_output([sys.executable, "-c", script], text=True) for _ in range(2)]
    assert runs[1].strip() == "0 []"

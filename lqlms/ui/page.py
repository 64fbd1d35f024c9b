"""The page: a header of tabs, the sidebar, and whichever view is on screen."""

from collections.abc import Sequence
from typing import Any

import panel as pn
import panel_material_ui as pmui

from lqlms.limits import check_work
from lqlms.plots.style import YOURS
from lqlms.sharing.links import is_foreign, read_query
from lqlms.sharing.settings import Limits, Settings, read_json, read_view, sentences, view_params, write_view
from lqlms.sharing.values import choose
from lqlms.ui.session import MOST_PINNED, Session
from lqlms.ui.share import Share
from lqlms.ui.sidebar import Sidebar
from lqlms.ui.view import View
from lqlms.ui.views import VIEWS
from lqlms.ui.widgets import QuickPaint, Status

_THEME = {"palette": {"primary": {"main": YOURS}}, "shape": {"borderRadius": 6}}
_HEADER = {
    "& .header": {"backgroundColor": "#23303f", "boxShadow": "none"},
    "& .MuiToolbar-root": {"minHeight": "48px"},
    "& .MuiToolbar-root > .MuiBox-root": {"minWidth": 0},  # or the tabs push the theme switch off a tablet
}
_NO_HEADER = {"& .header, & .MuiToolbar-root": {"display": "none"}, "& .main-content": {"paddingTop": "8px"}}
# The sidebar's sections, by the name that a link's `controls` gives them.
_SLIDERS = {"mu" if section == "step" else section: section for section in View.sidebar}
_TABS = {
    "& .MuiTab-root": {"color": "#cfd6de", "textTransform": "none", "fontSize": 14, "minWidth": 0, "px": 1.5},
    "& .MuiTab-root.Mui-selected": {"color": "#fff"},
}


class Page(pn.viewable.Viewer):
    """The whole app for one visitor, on the settings in its address. A view is built when first opened."""

    def __init__(self, session: Session | None = None, views: Sequence[type[View]] = VIEWS) -> None:
        super().__init__()
        pn.extension("mathjax", "filedropper")
        self.session = session or Session()
        self._kinds = {kind.slug: kind for kind in views}
        self.views: dict[str, View] = {}
        self._written: dict[str, dict[str, Any]] = {}  # views' settings from the last link or file
        self._limits = Limits(check_work, MOST_PINNED, self._kinds)
        if link := {key: values for key, values in pn.state.session_args.items() if not is_foreign(key)}:
            self._open_link(link)
        self.share = Share(self.settings, self.load, margin=(0, 10), align="center")
        self._sidebar, self._message = Sidebar(self.session), Status(margin=(0, 10))
        self._main = pn.Column(sizing_mode="stretch_width", max_width=1500, margin=0)
        self._tabs = pmui.TabMenu(
            items=[kind.title for kind in views], active=list(self._kinds).index(self._slug),
            variant="scrollable", sx=_TABS, margin=(0, 10), sizing_mode="stretch_width",
        )  # fmt: skip
        self._frame = pmui.Page(
            title="lqlms", header=[self._tabs, self.share, QuickPaint(width=0, margin=0)],
            main=[self._message, self._main],
            sidebar=[self._sidebar], sidebar_width=290, sidebar_resizable=False,
            busy_indicator=None, theme_config=_THEME, sx=_HEADER,
        )  # fmt: skip
        # `busy` follows the whole process, so one visitor's move would update every page and keep it alive.
        with pn.util.edit_readonly(self._frame):
            self._frame.busy = False
        self.share.dark = self._frame.dark_theme
        if not self.session.controls:
            self._dress()
        self._open()
        self._frame.param.watch(lambda event: self.share.param.update(dark=event.new), "dark_theme")
        self.session.param.watch(self._dress, "controls")
        self._tabs.param.watch(self._pick, "active")
        self.session.param.watch(self._open, ["view", "controls", "sliders"])
        self.session.param.watch(self._follow, ["experiment", "pinned", "view", "controls", "sliders"])
        self.session.param.watch(lambda event: self._message.show_problem(event.new), "message")
        self._message.show_problem(self.session.message)

    def settings(self) -> Settings:
        session = self.session
        views = self._written | {slug: write_view(view) for slug, view in self.views.items()}
        return Settings(session.experiment, tuple(session.pinned), self._slug, views)

    def load(self, text: str) -> None:
        """Apply a settings file, less its bad values, which the page names. ValueError if it is none."""
        problems: list[str] = []
        self._apply(read_json(text, problems, self._limits), "file", problems)

    def _open_link(self, arguments: dict[str, list[bytes]]) -> None:
        pairs = [(key, value.decode(errors="replace")) for key in arguments for value in arguments[key]]
        problems: list[str] = []
        try:
            settings = read_query(pairs, problems, self._limits)
        except ValueError as error:
            self.session.message = f"The link's settings were not applied. {error}."
            return
        self._hide_controls(dict(pairs).get("controls", "1"), problems)
        self._apply(settings, "link", problems)

    def _hide_controls(self, text: str, problems: list[str]) -> None:
        try:
            choices = {"0": False, "1": True} | _SLIDERS
            wanted = [choose("controls", choices, word) for word in text.split(",")]
        except ValueError as error:
            problems.append(str(error))
        else:
            sliders = [section for section in wanted if isinstance(section, str)]
            self.session.param.update(controls=True in wanted, sliders=sliders)

    def _apply(self, settings: Settings, origin: str, problems: list[str]) -> None:
        slug = settings.view if settings.view in self._kinds else next(iter(self._kinds))
        self._written = {slug: {}} | settings.views
        values = {name: self._view_values(name, problems) for name in self._written}
        message = f"Some of the {origin}'s settings were not applied. {sentences(problems)}" * bool(problems)
        with pn.io.hold():
            self.session.param.update(experiment=settings.experiment, pinned=list(settings.pinned), view=slug)
            for name in values.keys() & self.views.keys():
                self.views[name].param.update(values[name])
            self.session.message = message

    def _view_values(self, slug: str, problems: list[str]) -> dict[str, Any]:
        if slug not in self._written:
            return {}
        return read_view(slug, view_params(self._kinds[slug]), self._written[slug], problems)

    def _follow(self, *_: Any) -> None:
        shown = ",".join(name for name, section in _SLIDERS.items() if section in self.session.sliders)
        self.share.follow("" if self.session.controls else f"&controls={shown or 0}")

    @property
    def _slug(self) -> str:
        return self.session.view if self.session.view in self._kinds else next(iter(self._kinds))

    def _dress(self, *_: Any) -> None:
        frame, session = self._frame, self.session
        frame.sx = _HEADER if session.controls else _NO_HEADER
        frame.param.update(
            sidebar_open=session.controls, sidebar_variant="auto" if session.controls else "persistent"
        )

    def _pick(self, event: Any) -> None:
        self.session.view = list(self._kinds)[event.new]

    def _open(self, *_: Any) -> None:
        session, slug = self.session, self._slug
        with pn.io.hold():
            for name, view in self.views.items():
                view.set_active(name == slug)
            if slug not in self.views:
                self.views[slug] = view = self._kinds[slug](session, **self._view_values(slug, []))
                if names := list(view_params(type(view))):
                    view.param.watch(self._follow, names)
            self._tabs.active = list(self._kinds).index(slug)
            sections = [
                name for name in self.views[slug].sidebar if session.controls or name in session.sliders
            ]
            self._sidebar.show_only(sections)
            if not session.controls:
                self._frame.sidebar_open = bool(sections)
            self._main.objects = [self.views[slug]]

    def __panel__(self) -> Any:
        return self._frame

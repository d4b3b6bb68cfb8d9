// The server's page. The address names a view: the library, a source, or a search with an upload or a span.

const VIEW_KEYS = ["view", "upload", "source", "confidence", "where"];

function tokenForm() {
  const input = element("input", { id: "token", type: "password", required: true, autocomplete: "off" });
  function onsubmit(event) {
    event.preventDefault();
    sessionStorage.setItem("token", input.value.trim());
    route();
  }
  const message = sessionStorage.getItem("token") ? "That token is wrong." : "This server needs its token.";
  const controls = element(
    "div.controls",
    {},
    field("Token", input),
    element("button.button.primary", {}, "Open"),
  );
  return element("form.panel", { onsubmit }, element("p", {}, message), controls);
}

const [size, formSlot, content] = [element("span.faint"), element("div"), element("div", { id: "view" })];
const tabs = [
  ["Search", "#view=find"],
  ["Library", "#view=library"],
].map(([text, href]) => element("a", { href }, text));
let form = null;
let shown = {};

async function openView(state) {
  const info = await requestJson("info");
  info.isAudio = info.features !== "raw";
  fill(size, dotted(counted(info.sources, "source"), info.isAudio && lengthOf(3600 * info.hours)));
  form ??= searchForm(info);
  fill(formSlot, form.node);
  form.update(address());
  if (state.view === "library") return libraryView(info);
  if (state.view === "source") return sourceView(state.source);
  if (Object.hasOwn(SEARCHES, state.view) && (state.upload || state.source)) return searchView(state, info);
  return { title: "seqindex", node: null, update() {} };
}

/** Show what the address names. A search is only run again if its query or its options have changed. */
async function route() {
  const { token, ...state } = address();
  if (token) {
    sessionStorage.setItem("token", token);
    history.replaceState(null, "", linkTo({}, state));
  }
  const keys = state.view === "source" ? VIEW_KEYS : [...VIEW_KEYS, "start", "end"];
  const key = JSON.stringify(keys.map((name) => state[name]));
  const turn = key === shown.key ? shown : (shown = { key });
  const isBrowsing = state.view === "library" || state.view === "source";
  tabs.forEach((tab, position) => (tab.ariaCurrent = position === Number(isBrowsing) ? "page" : null));
  try {
    if (!turn.opening) {
      stop();
      fill(content, element("p.faint", { role: "status" }, isBrowsing ? "Loading\u2026" : "Searching\u2026"));
      turn.opening = openView(state);
    }
    const view = await turn.opening;
    if (turn !== shown) return;
    document.title = view.title;
    if (!view.node?.isConnected) fill(content, view.node);
    await view.update();
  } catch (error) {
    if (turn !== shown) return;
    shown = {};
    // Someone else's link to a match has no upload here, but it names the span that was found.
    const [, start, end, source] =
      (error.status === 410 && state.match?.match(/^([\d.]+)-([\d.]+)@(.*)$/s)) || [];
    if (source) location.replace(linkToSpan("source", source, start, end));
    else fill(content, error.status === 401 ? tokenForm() : notice("error", error.message));
  }
}

document.body.append(
  element("nav.top", {}, element("strong", {}, "seqindex"), tabs, size),
  element("main", {}, formSlot, content),
);
addEventListener("hashchange", route);
route();

// The server's page. The address names a view: the library, a source, or a search with an upload or a span.

const SIMILAR_RESULTS = 40;
const SEARCHES = { find: "Find this very sound", similar: "Find what sounds like it" };
const VIEW_KEYS = ["view", "upload", "source", "confidence", "where"];

/** Ask for the matches of an upload or of a span, and return them with a description of that query. */
async function search(state, info, options) {
  const post = (more, body) => requestJson(state.view, { ...options, ...more }, { method: "POST", body });
  if (!state.upload) {
    const span = { source: state.source, start: Number(state.start), end: Number(state.end) };
    const { matches } = await (state.view === "similar"
      ? post(span)
      : post({}, await (await request("sound", { ...span, format: "wav" })).blob()));
    const isItself = (row) => row.source.toWellFormed() === span.source && row.start < span.end && row.end > span.start;
    const excerpt = (side) => sourceExcerpt(span.source, span.start + side.start, span.start + side.end);
    const label = `${shortNames([span.source]).get(span.source)} ${rangeOf([span.start, span.end], clock)}`;
    return { matches, isItself, excerpt, file: { source: label, duration: span.end - span.start } };
  }
  const blob = await keptUpload(state.upload);
  if (!blob) throw new RequestError(410, "The clip of this search is not in this browser. Drop it here again.");
  const decoding = info.isAudio && blob.size <= MAX_PICTURED_BYTES && samplesOf(blob).catch(() => null);
  const [{ matches }, samples] = await Promise.all([post({ name: blob.name }, blob), decoding]);
  const duration = samples ? samples.length / SAMPLE_RATE : null;
  const isItself = (row, file) =>
    state.view === "similar" && row.source.split(/[/\\]/).at(-1) === blob.name && Math.abs(file.duration - duration) < 0.2;
  const excerpt = (side) => ({ from: side.start, to: side.end, load: async () => ({ blob, offset: 0 }) });
  return { matches, isItself, excerpt, file: { source: blob.name, duration } };
}

async function searchView(state, info) {
  const isFind = state.view === "find";
  const settings = isFind ? { min_confidence: state.confidence } : { k: SIMILAR_RESULTS };
  const [query, scope] = await Promise.all([
    search(state, info, { ...settings, where: state.where, alignment: isFind && "true" }),
    state.where ? requestJson("sources", { where: state.where, limit: 0 }) : { total: info.sources },
  ]);
  const names = [...new Set(query.matches.map((row) => row.source))];
  const known = new Map((await sourcesNamed(names)).map((file) => [file.source, file]));
  const files = [query.file, ...names.map((source) => known.get(source) ?? { source })];
  const positions = new Map(names.map((name, position) => [name, position + 1]));
  const rows = query.matches.filter((row) => !query.isItself(row, files[positions.get(row.source)]));
  const [key, ...value] = state.where?.split("=") ?? [];
  return new ResultsView({
    command: state.view,
    isAudio: info.isAudio,
    index: info.path,
    sources: scope.total,
    seconds: state.where ? null : 3600 * info.hours,
    settings: { ...settings, where: key && { [key]: [value.join("=")] } },
    failures: [],
    unfinished: [],
    selfMatches: query.matches.length - rows.length,
    files,
    groups: [{ file: 0 }],
    streams: [],
    matches: rows.map((row) => ({
      ...row,
      id: `${row.start}-${row.end}@${row.source.toWellFormed()}`,
      group: 0,
      example: { file: 0, start: row.query_start, end: row.query_end },
      found: { file: positions.get(row.source), start: row.start, end: row.end },
    })),
    excerpt: (side) => (side.file === query.file ? query.excerpt(side) : sourceExcerpt(side.file.source, side.start, side.end)),
    actions: ({ file, start, end }) =>
      info.isAudio &&
      element("div.actions", {}, spanLink("Open", "source", file.source, start, end), spanLink("More like this", "similar", file.source, start, end)),
  });
}

/** Make the form that starts a search. Changing one of its options runs the current search again. */
function searchForm(info) {
  const options = () => ({ view: mode.value, confidence: confidence.value, where: where.value });
  const start = (file) => file && location.assign(linkTo({ ...options(), upload: keepUpload(file) }, {}));
  const again = () => {
    const { upload, source, start, end } = address();
    location.assign(linkTo({ ...options(), upload, source, start, end }, {}));
  };
  const mode = choice("mode", SEARCHES, again);
  const confidence = element("input", { id: "confidence", type: "number", min: 0, max: 1, step: 0.05, placeholder: DEFAULT_CONFIDENCE, onchange: again });
  const where = element("input", { id: "where", placeholder: "key=value", onchange: again });
  const input = element("input", { id: "file", type: "file" });
  input.onchange = () => {
    start(input.files[0]);
    input.value = "";
  };
  const problem = element("div");
  const zone = element(
    "div.drop",
    {},
    element("strong", {}, info.isAudio ? "Drop a sound file here" : "Drop a .npy file here"),
    element("label.button.primary", {}, "Choose a file", input),
    info.isAudio && recordButton(start, (message) => fill(problem, notice("error", message))),
  );
  document.ondragover = document.ondragleave = document.ondrop = (event) => {
    event.preventDefault();
    zone.classList.toggle("over", event.type === "dragover");
    if (event.type === "drop") start(event.dataTransfer.files[0]);
  };
  const threshold = field("Confidence at least", confidence);
  const controls = element("div.controls", {}, field("Search", mode), threshold, field("Only where", where));
  const node = element("section.panel.search", {}, zone, controls, problem);

  function update(state) {
    node.hidden = state.view === "library" || state.view === "source";
    mode.value = state.view === "similar" ? "similar" : "find";
    threshold.hidden = mode.value !== "find" || !info.isAudio;
    [confidence.value, where.value] = [state.confidence ?? "", state.where ?? ""];
    fill(problem);
  }
  return { node, update };
}

function tokenForm() {
  const input = element("input", { id: "token", type: "password", required: true, autocomplete: "off" });
  function onsubmit(event) {
    event.preventDefault();
    sessionStorage.setItem("token", input.value.trim());
    route();
  }
  const message = sessionStorage.getItem("token") ? "That token is wrong." : "This server needs its token.";
  const controls = element("div.controls", {}, field("Token", input), element("button.button.primary", {}, "Open"));
  return element("form.panel", { onsubmit }, element("p", {}, message), controls);
}

const [size, formSlot, content] = [element("span.faint"), element("div"), element("div", { id: "view" })];
const tabs = [["Search", "#view=find"], ["Library", "#view=library"]].map(([text, href]) => element("a", { href }, text));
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
    const [, start, end, source] = (error.status === 410 && state.match?.match(/^([\d.]+)-([\d.]+)@(.*)$/s)) || [];
    if (source) location.replace(linkToSpan("source", source, start, end));
    else fill(content, error.status === 401 ? tokenForm() : notice("error", error.message));
  }
}

document.body.append(element("nav.top", {}, element("strong", {}, "seqindex"), tabs, size), element("main", {}, formSlot, content));
addEventListener("hashchange", route);
route();

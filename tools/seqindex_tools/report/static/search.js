// Searching on the server's page: the form, the request, and its answer as results.

const SIMILAR_RESULTS = 40;
const SEARCHES = { find: "Find this very sound", similar: "Find what sounds like it" };

/** Ask for the matches of an upload or of a span, and return them with a description of that query. */
async function search(state, info, options) {
  const post = (more, body) => requestJson(state.view, { ...options, ...more }, { method: "POST", body });
  if (!state.upload) {
    const span = { source: state.source, start: Number(state.start), end: Number(state.end) };
    const { matches } = await (state.view === "similar"
      ? post(span)
      : post({}, await (await request("sound", { ...span, format: "wav" })).blob()));
    const isItself = (row) =>
      row.source.toWellFormed() === span.source && row.start < span.end && row.end > span.start;
    const excerpt = (side) => sourceExcerpt(span, span.start + side.start, span.start + side.end);
    const label = `${shortNames([span.source]).get(span.source)} ${rangeOf([span.start, span.end], clock)}`;
    return { matches, isItself, excerpt, file: { source: label, duration: span.end - span.start } };
  }
  const blob = await keptUpload(state.upload);
  if (!blob)
    throw new RequestError(410, "The clip of this search is not in this browser. Drop it here again.");
  const decoding = info.isAudio && blob.size <= MAX_PICTURED_BYTES && samplesOf(blob).catch(() => null);
  const [{ matches }, samples] = await Promise.all([post({ name: blob.name }, blob), decoding]);
  const duration = samples ? samples.length / SAMPLE_RATE : null;
  const isItself = (row, file) =>
    state.view === "similar" &&
    row.source.split(/[/\\]/).at(-1) === blob.name &&
    Math.abs(file.duration - duration) < 0.2;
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
    excerpt: (side) =>
      side.file === query.file ? query.excerpt(side) : sourceExcerpt(side.file, side.start, side.end),
    actions: ({ file, start, end }) =>
      info.isAudio &&
      element(
        "div.actions",
        {},
        spanLink("Open", "source", file.source, start, end),
        spanLink("More like this", "similar", file.source, start, end),
      ),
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
  const confidence = element("input", {
    id: "confidence",
    type: "number",
    min: 0,
    max: 1,
    step: 0.05,
    placeholder: DEFAULT_CONFIDENCE,
    onchange: again,
  });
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
  document.ondragover =
    document.ondragleave =
    document.ondrop =
      (event) => {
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

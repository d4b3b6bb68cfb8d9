// Browsing the index: the list of its sources, and any span of one of them.

const SOURCES_PER_PAGE = 50;
const DEFAULT_SPAN_SECONDS = 10;

const linkToSpan = (view, source, start, end) => linkTo({ view, source, start, end }, {});
const spanLink = (label, view, source, start, end) =>
  element(
    "a.button",
    { href: linkToSpan(view, source, start, Math.min(end, start + MAX_QUERY_SECONDS)) },
    label,
  );

/**
 * Return the view of the list. It keeps its search box while the rows change, so typing is never interrupted.
 */
function libraryView(info) {
  const box = element("input", { id: "contains", type: "search", placeholder: "Part of a name" });
  box.oninput = () => location.replace(linkTo({ contains: box.value, page: null }));
  const [heading, rows] = [element("h1", {}, "Library"), element("section.panel", { id: "sources" })];
  const position = positionFormat(info.isAudio);

  async function update() {
    const [hash, { contains, page }] = [location.hash, address()];
    if (document.activeElement !== box) box.value = contains ?? "";
    const offset = SOURCES_PER_PAGE * Math.max((Math.floor(page) || 1) - 1, 0);
    const { total, sources } = await requestJson("sources", { contains, offset, limit: SOURCES_PER_PAGE });
    if (location.hash !== hash) return;
    const names = shortNames(sources.map((each) => each.source));
    const row = ({ source, duration, metadata, time }) => {
      const link = element(
        "a.name",
        info.isAudio ? { href: linkToSpan("source", source) } : {},
        names.get(source),
      );
      const facts = element(
        "p.faint",
        {},
        dotted(printable(source), time && dateAndTime(time), metadataText(metadata)),
      );
      return element(
        "tr",
        {},
        element("th", { scope: "row" }, link, facts),
        element("td", {}, position(duration)),
      );
    };
    const headings = ["Source", "Length"].map((text) => element("th", { scope: "col" }, text));
    fill(heading, counted(total, "source"));
    fill(rows, table(headings, sources.map(row)), paged(total, SOURCES_PER_PAGE, "page").pager);
  }
  const node = element(
    "div",
    {},
    element("header.answer", {}, heading),
    element("div.controls", {}, field("Filter", box)),
    rows,
  );
  return { title: "Library", node, update };
}

/** Return the view of one source, in which a span can be chosen, heard and searched for. */
async function sourceView(name) {
  const [file] = await sourcesNamed([name]);
  if (!file) throw new Error(`${printable(name)} is not in the index.`);
  const title = shortNames([file.source]).get(file.source);
  const numberInput = (id, type, min, max) =>
    element("input", { id, type, min, max, step: "any", onchange: move });
  const slider = numberInput("position", "range", 0, file.duration);
  const [from, length] = [
    numberInput("start", "number", 0, file.duration),
    numberInput("length", "number", 0.1, MAX_QUERY_SECONDS),
  ];
  const chosen = element("div");

  function move({ target }) {
    const start = Number(Number(target === slider ? slider.value : from.value).toFixed(2));
    location.replace(linkToSpan("source", file.source, start, start + Number(length.value)));
  }
  function update() {
    const state = address();
    const start = Math.min(Math.max(Number(state.start) || 0, 0), Math.max(file.duration - 1, 0));
    const end = Math.min(
      Number(state.end) > start ? Number(state.end) : start + DEFAULT_SPAN_SECONDS,
      file.duration,
    );
    [slider.value, from.value, length.value] = [start, start, Number((end - start).toFixed(2))];
    const links = [
      spanLink("Find elsewhere", "find", file.source, start, end),
      spanLink("More like this", "similar", file.source, start, end),
    ];
    const caption = element("figcaption", {}, `${rangeOf([start, end], clock)} of ${clock(file.duration)}`);
    fill(
      chosen,
      element("figure", {}, caption, player(sourceExcerpt(file, start, end), title)),
      element("div.controls", {}, links),
    );
  }
  const facts = dotted(
    printable(file.source),
    file.time && dateAndTime(file.time),
    metadataText(file.metadata),
  );
  const controls = element(
    "div.controls",
    {},
    field("Position", slider),
    field("From (s)", from),
    field("Length (s)", length),
  );
  const header = element("header.answer", {}, element("h1", {}, title), element("p.faint", {}, facts));
  return { title, update, node: element("div", {}, header, element("section.panel", {}, controls, chosen)) };
}

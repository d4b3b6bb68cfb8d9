// The whole view of a search: the answer, then the timelines and the matches that the address selects.
//
// Its data has
//   command      "find", "similar", "monitor" or "repeats"
//   index, sources, seconds, isAudio, settings
//                what was searched, and the options as the library names them
//   failures, unfinished, selfMatches
//                messages about inputs that failed, the names of those that were cut off, and how many
//                results were left out for being the query
//   files        rows of `list --json`; a clip or a stream has only its `source` and `duration`
//   groups       {file} for each clip, or {nested} for each group of repeats
//   streams      the files that were monitored
//   matches      the scores of `--json`, a `group`, and two sides: the `example` and what was `found`,
//                each {file, start, end}
//   excerpt      a function from a side to what its player plays
//   actions      optionally, a function from a side to the links that go with it
// where each file or group is given by its position in its list.

const MATCHES_PER_PAGE = 20;
const TIMELINES_PER_PAGE = 30;
const NOUNS = { find: "match", similar: "sound", monitor: "airing", repeats: "occurrence" };
const DEFAULT_ORDERS = { find: "best", similar: "group", monitor: "time", repeats: "group" };
const FILTERS = ["group", "recording", "from", "to", "show", "text"];

const ORDERS = {
  best: { label: "Best first", compare: bestFirst },
  worst: { label: "Weakest first", compare: (one, other) => bestFirst(other, one) },
  time: {
    label: "By time",
    compare: (one, other) =>
      one.moment - other.moment || one.found.file.rank - other.found.file.rank || one.found.start - other.found.start,
  },
  longest: { label: "Longest first", compare: (one, other) => spanLength(other.found) - spanLength(one.found) },
  group: { label: "By clip or group", compare: (one, other) => one.group.number - other.group.number },
};

/** Turn the positions in the data into references, and work out what the components share. */
function prepare(data) {
  const { command, files, groups, matches } = data;
  const names = shortNames(files.map((file) => file.source));
  const { compare } = new Intl.Collator("en", { numeric: true });
  files.toSorted((one, other) => compare(one.source, other.source)).forEach((file, rank) => {
    const words = `${printable(file.source)}\n${metadataText(file.metadata)}`.toLowerCase();
    Object.assign(file, { name: names.get(file.source), rank, words, matches: [] });
  });
  groups.forEach((group, position) => {
    const file = files[group.file];
    const name = file?.name ?? `Group ${position + 1}`;
    const colour = `oklch(58% 0.17 ${(255 + 137.5 * position) % 360})`;
    Object.assign(group, { number: position + 1, file, name, colour, words: file?.words ?? name.toLowerCase(), matches: [] });
  });
  matches.forEach((match, position) => {
    for (const side of [match.example, match.found]) side.file = files[side.file];
    Object.assign(match, { number: position + 1, group: groups[match.group], moment: Date.parse(match.time) || 0 });
    match.id ??= String(match.number);
    match.flags = flagsOf(match, command);
    match.group.matches.push(match);
    match.found.file.matches.push(match);
  });
  const streams = data.streams.map((file) => files[file]);
  return { ...data, streams, noun: NOUNS[command], position: positionFormat(data.isAudio) };
}

const zoomOf = ({ from, to }) => (Number(to) > Number(from) ? [Number(from), Number(to)] : null);
const wordsOf = (state) => (state.text ?? "").trim().toLowerCase();
const mentions = (match, words) => match.group.words.includes(words) || match.found.file.words.includes(words);
const orderOf = (result, state) => (Object.hasOwn(ORDERS, state.sort) ? state.sort : DEFAULT_ORDERS[result.command]);

function selectMatches(result, state) {
  const [words, zoom] = [wordsOf(state), zoomOf(state)];
  const isSelected = (match) =>
    (!state.group || String(match.group.number) === state.group) &&
    (!state.recording || match.found.file.source.toWellFormed() === state.recording) &&
    (!zoom || (match.found.start < zoom[1] && match.found.end > zoom[0])) &&
    (!state.show || match.flags.length > 0 === (state.show === "doubtful")) &&
    mentions(match, words);
  return result.matches.filter(isSelected).sort(ORDERS[orderOf(result, state)].compare);
}

function timelines(result, selected, state, width) {
  const byFile = Map.groupBy(selected, (match) => match.found.file);
  // A stream in which nothing aired is a part of the answer too.
  if (!state.recording) result.streams.forEach((stream) => byFile.set(stream, byFile.get(stream) ?? []));
  const files = [...byFile.keys()].sort((one, other) => one.rank - other.rank);
  const link = (page) => linkTo({ timelines: page, match: null });
  const { first, end, pager } = paged(files.length, TIMELINES_PER_PAGE, state.timelines, link, "timelines-pager");
  const options = { ...result, width, zoom: zoomOf(state) };
  return [files.slice(first, end).map((file) => timeline(file, byFile.get(file), options)), pager];
}

/** Say how many matches pass the filters, with a link that takes away each filter that has no control of its own. */
function filterStatus(result, selected, state) {
  const chip = (text, ...keys) => {
    const href = linkToFilter(Object.fromEntries(keys.map((key) => [key, null])));
    return text && element("a.chip", { href, ariaLabel: `Remove the filter: ${text}` }, text);
  };
  const total = counted(result.matches.length, result.noun);
  const recording = result.files.find((file) => file.source.toWellFormed() === state.recording);
  return [
    element("span", { role: "status" }, FILTERS.some((key) => state[key]) ? `${number(selected.length)} of ${total}` : total),
    chip(state.group && (result.groups[state.group - 1]?.name ?? "Unknown group"), "group"),
    chip(state.recording && (recording?.name ?? printable(state.recording)), "recording", "from", "to"),
    chip(zoomOf(state) && rangeOf(zoomOf(state), result.position), "from", "to"),
  ];
}

class ResultsView {
  #result;
  #selected = [];
  #drawn = {};
  #lastPlayed = null;
  #groups = element("section.panel.scrolling", { id: "groups", ariaLabel: "Counts" });
  #timelines = element("section.panel.scrolling", { id: "timelines", ariaLabel: "Timelines" });
  #status = element("div.status");
  #pager = element("div");
  #list = element("section", { id: "matches", ariaLabel: "Matches", tabIndex: -1 });
  #text = element("input", { id: "text", type: "search", placeholder: "Name or metadata" });
  #show = choice("show", { "": "All", doubtful: "To check", sure: "Sure" }, (show) => location.assign(linkToFilter({ show })));
  #sort;

  constructor(data) {
    const result = (this.#result = prepare(data));
    const labels = Object.fromEntries(Object.entries(ORDERS).map(([name, { label }]) => [name, label]));
    this.#sort = choice("sort", labels, (sort) => location.assign(linkToFilter({ sort })));
    this.#text.oninput = () => location.replace(linkToFilter({ text: this.#text.value, groups: null }));
    const isSimilar = result.command === "similar";
    const playNext = result.isAudio && element("button.button.primary", { id: "play-next", onclick: () => this.#playNext() }, "Play next");
    this.#list.onclick = (event) => {
      this.#lastPlayed = event.target.closest(".player")?.closest("article").id ?? this.#lastPlayed;
    };
    this.title = headline(result);
    this.node = element(
      "div.results",
      {},
      answer(result),
      result.matches.length > 0 && element("button.button.skip", { onclick: () => this.#list.focus() }, "Skip to the matches"),
      result.groups.length > 0 && this.#groups,
      result.matches.length + result.streams.length > 0 && !isSimilar && this.#timelines,
      result.matches.length > 0 && [
        element("div.controls", {}, field("Filter", this.#text), !isSimilar && field("Show", this.#show), field("Sort", this.#sort)),
        element("div.bar", {}, this.#status, this.#pager, playNext),
        this.#list,
      ],
    );
    new ResizeObserver(() => this.#drawTimelines(address())).observe(this.node);
  }

  /** Show what the address asks for. The node must be in the document, because timelines are laid out in pixels. */
  update({ keepFocus = false } = {}) {
    const [result, state] = [this.#result, address()];
    const { match: wanted, page, ...selection } = state;
    if (this.#changed("selection", selection)) {
      this.#selected = selectMatches(result, state);
      const words = wordsOf(state);
      const groups = result.groups.filter((group) => group.words.includes(words) || group.matches.some((each) => mentions(each, words)));
      fill(this.#groups, groupTable(result, groups, state));
      fill(this.#status, filterStatus(result, this.#selected, state));
      if (document.activeElement !== this.#text) this.#text.value = state.text ?? "";
      this.#show.value = state.show ?? "";
      this.#sort.value = orderOf(result, state);
    }
    this.#drawTimelines(state);
    const position = this.#selected.findIndex((match) => match.id === wanted);
    this.#drawMatches(selection, position < 0 ? page : 1 + Math.floor(position / MATCHES_PER_PAGE));
    const article = position < 0 ? null : document.getElementById(`match-${this.#selected[position].number}`);
    for (const each of this.#list.children) each.ariaCurrent = each === article ? "true" : null;
    article?.scrollIntoView({ block: "nearest" });
    if (!keepFocus) article?.focus({ preventScroll: true });
  }

  /** Tell whether a part of the view has to be drawn again, because what it depends on is not what it was. */
  #changed(part, ...inputs) {
    const before = this.#drawn[part];
    this.#drawn[part] = JSON.stringify(inputs);
    return this.#drawn[part] !== before;
  }

  #drawTimelines({ match, page, ...state }) {
    if (!this.#timelines.isConnected) return;
    this.#timelines.hidden = false;
    const width = this.#timelines.clientWidth - 2 * parseFloat(getComputedStyle(this.#timelines).paddingLeft);
    if (width > 0 && this.#changed("timelines", state, width)) {
      fill(this.#timelines, timelines(this.#result, this.#selected, state, Math.floor(width)));
    }
    this.#timelines.hidden = !this.#timelines.firstChild;
  }

  #drawMatches(selection, page) {
    const link = (page) => linkTo({ page, match: null });
    const { first, end, pager } = paged(this.#selected.length, MATCHES_PER_PAGE, page, link, "pager");
    if (!this.#changed("matches", selection, first)) return;
    const component = this.#result.command === "similar" ? matchRow : matchCard;
    const wasScrolledPast = this.#list.getBoundingClientRect().top < 0;
    fill(this.#pager, pager);
    fill(this.#list, this.#selected.slice(first, end).map((match) => component(match, this.#result)));
    if (wasScrolledPast) this.#list.scrollIntoView();
  }

  /** Play the match after the one that was played last, or else the one that is marked, or the first in view. */
  #playNext() {
    const positionOf = (id) => this.#selected.findIndex((match) => `match-${match.number}` === id);
    const start = this.#list.querySelector("[aria-current]") ?? this.#list.firstChild;
    const isOnThisPage = this.#lastPlayed && document.getElementById(this.#lastPlayed);
    const next = this.#selected[isOnThisPage ? positionOf(this.#lastPlayed) + 1 : positionOf(start?.id)];
    if (!next) return stop();
    history.replaceState(null, "", linkTo({ match: next.id, page: null }));
    this.update({ keepFocus: true });
    this.#lastPlayed = `match-${next.number}`;
    stop();
    document.querySelector(`#${this.#lastPlayed} .found .play`).click();
  }
}

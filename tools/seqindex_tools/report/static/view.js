// The whole view of a search: the answer, and then the timelines and the matches that the address selects.

const MATCHES_PER_PAGE = 20;
const TIMELINES_PER_PAGE = 30;

function timelines(result, selected, state, width) {
  const byFile = Map.groupBy(selected, (match) => match.found.file);
  // A stream in which nothing aired is a part of the answer too.
  if (!isFiltered(state)) result.streams.forEach((stream) => byFile.set(stream, byFile.get(stream) ?? []));
  const files = [...byFile.keys()].sort((one, other) => one.rank - other.rank);
  const { first, end, pager } = paged(files.length, TIMELINES_PER_PAGE, "timelines");
  const options = { ...result, width, zoom: zoomOf(state) };
  return [files.slice(first, end).map((file) => timeline(file, byFile.get(file), options)), pager];
}

/**
 * Say how many matches pass the filters, with a link that takes away each filter that has no control of its
 * own.
 */
function filterStatus(result, selected, state) {
  const chip = (text, ...keys) => {
    const href = linkToFilter(Object.fromEntries(keys.map((key) => [key, null])));
    return text && element("a.chip", { href, ariaLabel: `Remove the filter: ${text}` }, text);
  };
  const total = counted(result.matches.length, result.noun);
  const recording = result.files.find((file) => file.source.toWellFormed() === state.recording);
  return [
    element("span", { role: "status" }, isFiltered(state) ? `${number(selected.length)} of ${total}` : total),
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
  #show = choice("show", { "": "All", doubtful: "To check", sure: "Sure" }, (show) =>
    location.assign(linkToFilter({ show })),
  );
  #sort;

  constructor(data) {
    const result = (this.#result = prepare(data));
    const labels = Object.fromEntries(Object.entries(ORDERS).map(([name, { label }]) => [name, label]));
    if (result.command === "repeats") labels.group = "By group";
    this.#sort = choice("sort", labels, (sort) => location.assign(linkToFilter({ sort })));
    this.#text.oninput = () => location.replace(linkToFilter({ text: this.#text.value, groups: null }));
    const isSimilar = result.command === "similar";
    const playNext =
      result.isAudio &&
      element("button.button.primary", { id: "play-next", onclick: () => this.#playNext() }, "Play next");
    this.#list.onclick = (event) => {
      this.#lastPlayed = event.target.closest(".player")?.closest("article").id ?? this.#lastPlayed;
    };
    this.title = headline(result);
    this.node = element(
      "div.results",
      {},
      answer(result),
      result.matches.length > 0 &&
        element("button.button.skip", { onclick: () => this.#list.focus() }, "Skip to the matches"),
      result.groups.length > 0 && this.#groups,
      result.matches.length + result.streams.length > 0 && !isSimilar && this.#timelines,
      result.matches.length > 0 && [
        element(
          "div.controls",
          {},
          field("Filter", this.#text),
          !isSimilar && field("Show", this.#show),
          field("Sort", this.#sort),
        ),
        element("div.bar", {}, this.#status, this.#pager, playNext),
        this.#list,
      ],
    );
    new ResizeObserver(() => this.#drawTimelines(address())).observe(this.node);
  }

  /**
   * Show what the address asks for. The node must be in the document, because timelines are laid out in
   * pixels.
   */
  update({ keepFocus = false } = {}) {
    const [result, state] = [this.#result, address()];
    const { match: wanted, page, ...selection } = state;
    if (this.#changed("selection", selection)) {
      this.#selected = selectMatches(result, state);
      const words = wordsOf(state);
      const groups = result.groups.filter(
        (group) => group.words.includes(words) || group.matches.some((each) => mentions(each, words)),
      );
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
    const { first, end, pager } = paged(this.#selected.length, MATCHES_PER_PAGE, "page", page);
    if (!this.#changed("matches", selection, first)) return;
    const component = this.#result.command === "similar" ? matchRow : matchCard;
    const wasScrolledPast = this.#list.getBoundingClientRect().top < 0;
    fill(this.#pager, pager);
    fill(
      this.#list,
      this.#selected.slice(first, end).map((match) => component(match, this.#result)),
    );
    if (wasScrolledPast) this.#list.scrollIntoView();
  }

  /**
   * Play the match after the one that was played last, or else the one that is marked, or the first in view.
   */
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

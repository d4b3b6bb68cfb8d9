// The results of a search as data, and the matches among them that the address selects.
//
// Both pages describe a search by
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

const NOUNS = { find: "match", similar: "sound", monitor: "airing", repeats: "occurrence" };
const DEFAULT_ORDERS = { find: "best", similar: "group", monitor: "time", repeats: "group" };
const FILTERS = ["group", "recording", "from", "to", "show", "text"];

const ORDERS = {
  best: { label: "Best first", compare: bestFirst },
  worst: { label: "Weakest first", compare: (one, other) => bestFirst(other, one) },
  time: {
    label: "By time",
    compare: (one, other) =>
      one.moment - other.moment ||
      one.found.file.rank - other.found.file.rank ||
      one.found.start - other.found.start,
  },
  longest: {
    label: "Longest first",
    compare: (one, other) => spanLength(other.found) - spanLength(one.found),
  },
  group: { label: "By clip", compare: (one, other) => one.group.number - other.group.number },
};

/** Turn the positions in the data into references, and work out what the components share. */
function prepare(data) {
  const { command, files, groups, matches } = data;
  const names = shortNames(files.map((file) => file.source));
  const { compare } = new Intl.Collator("en", { numeric: true });
  files
    .toSorted((one, other) => compare(one.source, other.source))
    .forEach((file, rank) => {
      const words = `${printable(file.source)}\n${metadataText(file.metadata)}`.toLowerCase();
      Object.assign(file, { name: names.get(file.source), rank, words, matches: [] });
    });
  groups.forEach((group, position) => {
    const file = files[group.file];
    const name = file?.name ?? `Group ${position + 1}`;
    const colour = `oklch(58% 0.17 ${(255 + 137.5 * position) % 360})`;
    Object.assign(group, {
      number: position + 1,
      file,
      name,
      colour,
      words: file?.words ?? name.toLowerCase(),
      matches: [],
    });
  });
  matches.forEach((match, position) => {
    for (const side of [match.example, match.found]) side.file = files[side.file];
    Object.assign(match, {
      number: position + 1,
      group: groups[match.group],
      moment: Date.parse(match.time) || 0,
    });
    match.id ??= String(match.number);
    match.flags = flagsOf(match, command);
    match.group.matches.push(match);
    match.found.file.matches.push(match);
  });
  const streams = data.streams.map((file) => files[file]);
  return { ...data, streams, noun: NOUNS[command], position: positionFormat(data.isAudio) };
}

const isFiltered = (state) => FILTERS.some((key) => state[key]);
const zoomOf = ({ from, to }) => (Number(to) > Number(from) ? [Number(from), Number(to)] : null);
const wordsOf = (state) => (state.text ?? "").trim().toLowerCase();
const mentions = (match, words) =>
  match.group.words.includes(words) || match.found.file.words.includes(words);
const orderOf = (result, state) =>
  Object.hasOwn(ORDERS, state.sort) ? state.sort : DEFAULT_ORDERS[result.command];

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

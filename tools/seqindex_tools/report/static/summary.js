// The answer at the top of a page: what was searched, what failed, and a count for each clip or group.

const GROUPS_PER_PAGE = 300;
const MAX_NAMED = 5;
const DEFAULT_CONFIDENCE = 0.5;

const recordingsOf = (matches) => new Set(matches.map((match) => match.found.file)).size;
const countDoubtful = (matches) => matches.filter((match) => match.flags.length).length;
const namedOrCounted = (things, noun) => (things.length === 1 ? things[0].name : counted(things.length, noun));

function headline({ command, groups, matches, streams, failures, noun }) {
  const inputs = command === "monitor" ? streams : groups;
  if (failures.length && !inputs.length) return "The search failed";
  if (command === "repeats") {
    return groups.length ? `${counted(groups.length, "group")} of repeats, ${counted(matches.length, noun)}` : "No repeats";
  }
  const total = matches.length ? counted(matches.length, noun) : `No ${counted(0, noun).slice(2)}`;
  if (command === "monitor") return `${total} in ${namedOrCounted(streams, "stream")}`;
  return `${total} ${command === "find" ? "of" : "like"} ${namedOrCounted(groups, "clip")}`;
}

/** Say what was searched, and with which threshold and options. */
function scopeText({ command, index, sources, seconds, settings, matches, groups, isAudio }) {
  const { min_confidence: confidence, max_distance: distance, min_seconds: shortest, k, where, ...others } = settings;
  // A search by distance gives the nearest spans however far they are, so an empty answer had a threshold.
  const hasConfidence = matches.length ? matches[0].confidence != null : groups.length && sources && distance == null;
  const isCalibrated = command === "monitor" || (command === "find" && hasConfidence);
  const size = counted(sources, command === "monitor" ? "clip" : isAudio ? "recording" : "sequence");
  return dotted(
    `${command === "monitor" ? "Listened for" : "Searched"} ${size}${isAudio && seconds ? ` (${lengthOf(seconds)})` : ""} in ${printable(index)}`,
    Object.entries(where ?? {}).map(([key, values]) => `${printable(key)} is ${values.map(printable).join(" or ")}`),
    isCalibrated && `confidence at least ${confidence ?? DEFAULT_CONFIDENCE}`,
    distance != null && `distance at most ${distance === "auto" ? "the reranker's threshold" : distance}`,
    command === "repeats" && !others.whole && `at least ${shortest ?? 3} s long`,
    k ? `the best ${number(k)} for each clip` : !isCalibrated && distance == null && command !== "repeats" && "the nearest, with no threshold",
    Object.entries(others).map(([name, value]) => value && (value === true ? name : `${name} ${printable(value)}`)),
  );
}

function listed(names) {
  const rest = names.length - MAX_NAMED;
  return names.slice(0, MAX_NAMED).join(", ") + (rest > 0 ? ` and ${number(rest)} more` : "");
}

function answer(result) {
  const { failures, unfinished, selfMatches, groups, matches, files } = result;
  const unmatched = groups.filter((group) => !group.matches.length).map((group) => group.name);
  const silent = files.filter((file) => file.problem && file.id != null).map((file) => file.name);
  const doubtful = countDoubtful(matches);
  const figures = dotted(
    result.command !== "monitor" && matches.length > 0 && `In ${counted(recordingsOf(matches), result.isAudio ? "recording" : "sequence")}`,
    groups.length > 1 && unmatched.length > 0 && `None for ${listed(unmatched)}`,
    selfMatches > 0 && "The query itself is left out",
  );
  return element(
    "header.answer",
    {},
    element("h1", {}, headline(result)),
    element("p", {}, figures && element("span", {}, figures), doubtful > 0 && element("a.badge.doubtful", { href: linkToFilter({ show: "doubtful" }) }, `${number(doubtful)} to check`)),
    element("p.faint", {}, scopeText(result)),
    failures.length > 0 &&
      notice(
        "error",
        element("strong", {}, `${counted(failures.length, "input")} could not be searched in full`),
        element("ul", {}, failures.map((message) => element("li", {}, printable(message)))),
      ),
    unfinished.length > 0 && notice("warning", `Stopped before the end of ${listed([...shortNames(unfinished).values()])}.`),
    silent.length > 0 && notice("warning", `This page has no sound from ${listed(silent)}. Each match says why.`),
  );
}

/** Return the columns that follow a group's name, each as [heading, value, how to write the value]. */
function groupColumns({ command, noun, position, groups }) {
  const count = [capitalised(counted(0, noun).slice(2)), (own) => own.length, number];
  const recordings = ["Recordings", recordingsOf, number];
  const doubtful = ["To check", countDoubtful, number];
  const airtime = ["Airtime", (own) => own.reduce((sum, match) => sum + spanLength(match.found), 0), lengthOf];
  const hasTimes = groups.some((group) => group.matches[0]?.time);
  const edge = (heading, at) => [heading, (own) => own.toSorted(ORDERS.time.compare).at(at)?.time ?? "", dateAndTime];
  return {
    find: [count, doubtful, recordings],
    similar: [count, recordings, ["Nearest", (own) => own[0]?.distance ?? Infinity, (value) => value.toFixed(3)]],
    monitor: [
      count,
      ["Complete", (own) => own.filter((match) => match.complete).length, number],
      doubtful,
      ...(hasTimes ? [edge("First", 0), edge("Last", -1)] : []),
    ],
    repeats: [["Times", ...count.slice(1)], ["Length", (own) => spanLength(own[0].example), position], airtime, recordings],
  }[command];
}

function groupName(group, result, isChosen) {
  const href = linkToFilter({ group: isChosen ? null : group.number });
  const title = printable(group.file?.source ?? group.name);
  const link = element("a.name", { id: `group-${group.number}`, href, title }, group.name);
  const example = result.isAudio && result.command !== "find" && result.command !== "monitor" && group.matches[0]?.example;
  const button = example && playButton(result.excerpt(example), group.name, () => {}, (title) => Object.assign(button, { title, disabled: true }));
  const swatch = styled(element("span.swatch"), { "--colour": group.colour });
  return element("th", { scope: "row" }, element("div", {}, button, swatch, link, group.nested && element("span.badge", {}, "nested")));
}

/** Return the table of `groups`, and its pager. A click on a heading sorts by it, and one on a name filters. */
function groupTable(result, groups, state) {
  const columns = groupColumns(result);
  const rows = groups.map((group) => ({ group, values: [group.number, ...columns.map(([, value]) => value(group.matches))] }));
  // The order is the number of a column counted from 1, negative for descending.
  const order = Number(state.order) || (result.command === "repeats" ? 1 : -2);
  const column = Math.abs(order) - 1;
  rows.sort(({ values: one }, { values: other }) => Math.sign(order) * ((one[column] > other[column]) - (one[column] < other[column])));
  const headings = [result.command === "repeats" ? "Group" : "Clip", ...columns.map(([heading]) => heading)].map((heading, each) => {
    const href = linkTo({ order: each === column ? -order : each ? -each - 1 : 1, groups: null, match: null });
    const ariaSort = each === column ? (order > 0 ? "ascending" : "descending") : null;
    return element("th", { scope: "col", ariaSort }, element("a", { id: `order-${each}`, href }, heading));
  });
  const { first, end, pager } = paged(rows.length, GROUPS_PER_PAGE, state.groups, (page) => linkTo({ groups: page, match: null }), "groups-pager");
  const body = rows.slice(first, end).map(({ group, values }) => {
    const isChosen = state.group === String(group.number);
    const cells = columns.map(([, , write], each) => {
      const value = values[each + 1];
      return element(value ? "td" : "td.faint", {}, value === Infinity ? "" : write(value));
    });
    return element(isChosen ? "tr.chosen" : "tr", {}, groupName(group, result, isChosen), cells);
  });
  return [table(headings, body), pager];
}

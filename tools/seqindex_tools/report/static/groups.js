// The table of counts, with a row for each clip or group of repeats.

const GROUPS_PER_PAGE = 300;

const timeOfAiring = (matches, at) => matches.toSorted(ORDERS.time.compare).at(at)?.time ?? "";
const airtime = (matches) => matches.reduce((sum, match) => sum + spanLength(match.found), 0);

// Each column has a `value` for the matches of a group, which is a count unless it says how to `write` it.
const GROUP_COLUMNS = {
  count: { value: (matches) => matches.length },
  complete: { value: (matches) => matches.filter((match) => match.complete).length },
  "to check": { value: countDoubtful },
  recordings: { value: recordingsOf },
  nearest: { value: (matches) => matches[0]?.distance ?? "", write: (distance) => distance.toFixed(3) },
  length: { value: (matches) => spanLength(matches[0].example), write: lengthOf },
  airtime: { value: airtime, write: lengthOf },
  first: { value: (matches) => timeOfAiring(matches, 0), write: dateAndTime },
  last: { value: (matches) => timeOfAiring(matches, -1), write: dateAndTime },
};

function columnsOf({ command, matches }) {
  const times = matches.some((match) => match.time) ? ["first", "last"] : [];
  return {
    find: ["count", "to check", "recordings", ...times],
    similar: ["count", "recordings", "nearest"],
    monitor: ["count", "complete", "to check", ...times],
    repeats: ["count", "length", "airtime", "recordings"],
  }[command];
}

/** Make a button that plays what a group stands for: the query of `similar`, or a typical repeat. */
function exampleButton({ name, matches }, { isAudio, command, excerpt }) {
  if (!isAudio || !matches.length || command === "find" || command === "monitor") return null;
  const giveUp = (title) => Object.assign(button, { title, disabled: true });
  const button = playButton(excerpt(matches[0].example), name, () => {}, giveUp);
  return button;
}

function groupRow({ group, values }, columns, result, state) {
  const isChosen = state.group === String(group.number);
  const href = linkToFilter({ group: isChosen ? null : group.number });
  const title = printable(group.file?.source ?? group.name);
  const label = [
    exampleButton(group, result),
    styled(element("span.swatch"), { "--colour": group.colour }),
    element("a.name", { id: `group-${group.number}`, href, title }, group.name),
    group.nested && element("span.badge", {}, "nested"),
  ];
  const cells = columns.map((name) => {
    const [value, { write = number }] = [values[name], GROUP_COLUMNS[name]];
    return element(value ? "td" : "td.faint", {}, value !== "" && write(value));
  });
  const heading = element("th", { scope: "row" }, element("div", {}, label));
  return element(isChosen ? "tr.chosen" : "tr", {}, heading, cells);
}

/** Return the table of `groups`, and its pager. A heading sorts by its column, and a name filters. */
function groupTable(result, groups, state) {
  const isRepeats = result.command === "repeats";
  const columns = columnsOf(result);
  const rows = groups.map((group) => {
    const values = columns.map((name) => [name, GROUP_COLUMNS[name].value(group.matches)]);
    return { group, values: { name: group.file?.rank ?? group.number, ...Object.fromEntries(values) } };
  });
  // The order is the name of a column, after a minus sign if it descends.
  const order = state.order ?? (isRepeats ? "name" : "-count");
  const [sign, column] = order.startsWith("-") ? [-1, order.slice(1)] : [1, order];
  const key = (row) => row.values[column];
  rows.sort((one, other) => sign * ((key(one) > key(other)) - (key(one) < key(other))));

  const titles = { name: isRepeats ? "group" : "clip", count: isRepeats ? "times" : plural(result.noun) };
  const headings = ["name", ...columns].map((name) => {
    const willDescend = name === column ? sign > 0 : name !== "name";
    const href = linkTo({ order: willDescend ? `-${name}` : name, groups: null, match: null });
    const ariaSort = name === column ? (sign > 0 ? "ascending" : "descending") : null;
    const link = element("a", { id: `order-${name}`, href }, capitalised(titles[name] ?? name));
    return element("th", { scope: "col", ariaSort }, link);
  });
  const { first, end, pager } = paged(rows.length, GROUPS_PER_PAGE, "groups");
  const body = rows.slice(first, end).map((row) => groupRow(row, columns, result, state));
  return [table(headings, body), pager];
}

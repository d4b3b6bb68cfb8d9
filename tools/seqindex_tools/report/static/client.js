// Talking to the server.

const NAMES_PER_REQUEST = 40;
const MAX_EXCERPT_SECONDS = 60;
const MAX_QUERY_SECONDS = 600;
const CACHED_SOUNDS = 100;

class RequestError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** Ask for a path. An option that is a list is repeated, and one that is null or empty is left out. */
async function request(path, options = {}, init = {}) {
  const pairs = Object.entries(options).flatMap(([name, values]) =>
    present([values]).map((value) => [name, value]),
  );
  const token = sessionStorage.getItem("token");
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const response = await fetch(`${path}?${new URLSearchParams(pairs)}`, { headers, ...init }).catch(() => {
    throw new RequestError(0, "The server cannot be reached.");
  });
  if (response.ok) return response;
  const { detail } = await response
    .json()
    .catch(() => ({ detail: `The server answered ${response.status}.` }));
  throw new RequestError(response.status, printable(detail));
}

const requestJson = async (...details) => (await request(...details)).json();

/** Fetch the rows of the named sources, a few at a time to keep each URL short. */
async function sourcesNamed(names) {
  const rows = [];
  for (let first = 0; first < names.length; first += NAMES_PER_REQUEST) {
    rows.push(
      ...(await requestJson("sources", { source: names.slice(first, first + NAMES_PER_REQUEST) })).sources,
    );
  }
  return rows;
}

const fetchedSounds = new Map();

/** Return the excerpt for a span of an indexed source. Its sound is fetched when it is first wanted. */
function sourceExcerpt({ source, duration }, from, end) {
  const to = Math.min(end, from + MAX_EXCERPT_SECONDS, duration ?? Infinity);
  const key = JSON.stringify([source, from, to]);
  async function load() {
    const blob =
      fetchedSounds.get(key) ?? (await (await request("sound", { source, start: from, end: to })).blob());
    fetchedSounds.set(key, blob);
    if (fetchedSounds.size > CACHED_SOUNDS) fetchedSounds.delete(fetchedSounds.keys().next().value);
    return { blob, offset: from };
  }
  return { from, to, load, note: cutShortNote(from, to, end) };
}

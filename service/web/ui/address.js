// The page's address: `#/pieces/of/a/path?what=a+reload+must+keep`.

/** Lists repeat their name, and what is empty is left out. */
export function queryOf(values) {
  const pairs = Object.entries(values).flatMap(([name, each]) =>
    [each]
      .flat()
      .filter((value) => value != null && value !== "")
      .map((value) => [name, value]),
  );
  return pairs.length ? `?${new URLSearchParams(pairs)}` : "";
}

export const pathOf = (...pieces) => pieces.map(encodeURIComponent).join("/");

export const addressOf = (...pieces) => `#/${pathOf(...pieces)}`;

export function address() {
  const [, path, query] = location.hash.match(/^([^?]*)(.*)$/);
  try {
    return { pieces: path.split("/").slice(1).map(decodeURIComponent), query };
  } catch {
    return { pieces: [], query };
  }
}

/** Change the query, with no new step in the history. */
export const setQuery = (query) =>
  history.replaceState(null, "", location.hash.split("?")[0] + query);

// The service words its refusals for programmers. These are the remedies on a page.

const REWORDINGS = [
  [/Send it as `Authorization.*/, "Ask whoever runs the service for it."],
  [/Send the write key\./, "Choose Key, at the top, and give the write key."],
  [/Give `format` as one of: (.*)\./, (_, all) => `These can be opened: ${all.toUpperCase()}.`],
  [/^There is no such route.*/, "The service has nothing at this address. Check the name."],
  [/GET \/v1\/collections lists.*/, "It may have been deleted."],
  [/ Give `intrinsics` as.*/, ""],
  [/^`intrinsics` must be.*/, "The focal lengths must be above zero."],
  [/`intrinsics` or `depth_unit` is/, "The camera's figures are"],
  [/^`viewpoint`/, "The sensor's position"],
  [/give `viewpoint`/i, "fill in the sensor's position"],
  [/give `units`/i, "set its unit"],
  [/Read it again\./, "Open it again."],
  [/^(\w+: Value error, )?tolerance must/, "The tolerance must"],
  [/ [^.]*(\b(GET|POST|PUT)\b|\/v1\/|\/docs)[^.]*\./g, ""],
];

export const reworded = (detail) =>
  REWORDINGS.reduce((text, [pattern, words]) => text.replace(pattern, words), detail);

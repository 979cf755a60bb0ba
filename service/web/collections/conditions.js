// Filters and metadata as people type them: `material = steel, mass < 5`, or the API's own JSON.

const QUOTED = /["“”][^"“”]*["“”]/g;
const SIGN = /(<=|>=|!=|<>|==|[<>=≤≥≠])/;
const SPELLINGS = { "==": "=", "<>": "!=", "≠": "!=", "≤": "<=", "≥": ">=" };
// "and" joins two conditions only if another follows, so `black and white` is a value.
const JOINT = /[,;]|&&|\s(?:and|&)\s(?=[^,;]*[<>=≤≥≠])/gi;
const NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;
const DATE = /^\d{4}-\d\d/;
const OPERATORS = { "!=": "ne", ">": "gt", ">=": "gte", "<": "lt", "<=": "lte" };
const WORDS = {
  in: "is",
  ne: "is not",
  gt: "is above",
  gte: "is at least",
  lt: "is below",
  lte: "is at most",
};

const puzzled = (text, advice) => new Error(`“${text.trim()}” is not understood. ${advice}`);
const isQuoted = (text) => text.match(QUOTED)?.[0] === text;
const masked = (text) => text.replace(QUOTED, (quoted) => "_".repeat(quoted.length));
const isJson = (text) => text.trim().startsWith("{");

/** The pieces between the matches that lie outside quotes. */
function split(text, pattern) {
  const cuts = [...masked(text).matchAll(pattern)];
  const starts = [0, ...cuts.map((cut) => cut.index + cut[0].length)];
  return starts.map((start, i) => text.slice(start, cuts[i]?.index).trim());
}

function clauses(text) {
  return split(text, JOINT)
    .filter(Boolean)
    .map((clause) => {
      const [name, value, ...more] = split(clause, new RegExp(SIGN, "g"));
      const sign = masked(clause).match(SIGN)?.[0];
      if (!name || !value || more.length || /[~!^*]$|^not\s|^\(/i.test(name)) {
        throw puzzled(clause, "Write each condition as in: material = steel, mass < 5");
      }
      return {
        clause,
        name: isQuoted(name) ? name.slice(1, -1) : name,
        sign: SPELLINGS[sign] ?? sign,
        value,
      };
    });
}

/** A number that reads back just as it was typed, a boolean or quoted text is that; the rest is text. */
export function valueOf(text) {
  if (NUMBER.test(text) && String(Number(text)) === text) return Number(text);
  if (text === "true" || text === "false") return text === "true";
  return isQuoted(text) ? text.slice(1, -1) : text;
}

/** What to say of a value that looks like a number, but is kept as text. */
export const remark = (text) =>
  NUMBER.test(text) &&
  valueOf(text) === text &&
  `“${text}” is kept as text. To filter it as a number, write ${Number(text)}.`;

/** The JSON, and remarks on how it was read. */
export function readMetadata(text) {
  if (isJson(text)) return { json: text, remarks: [] };
  const [fields, all] = [new Map(), clauses(text)];
  for (const { clause, name, sign, value } of all) {
    if (sign !== "=") throw puzzled(clause, "Metadata takes =, as in: material = steel");
    if (fields.has(name)) throw puzzled(clause, `${name} is given twice.`);
    fields.set(name, valueOf(value));
  }
  const remarks = all.map(({ value }) => remark(value)).filter(Boolean);
  return { json: JSON.stringify(Object.fromEntries(fields)), remarks };
}

/** The JSON, and its meaning in words. */
export function readFilter(text) {
  if (!text.trim() || isJson(text)) return { json: text.trim(), meaning: "" };
  const [fields, meanings] = [new Map(), []];
  for (const each of clauses(text)) {
    const [operator, operand] = conditionOf(each);
    const earlier = fields.get(each.name) ?? {};
    if (operator in earlier) throw puzzled(each.clause, "For one of several, write: rev = 2 | 3");
    fields.set(each.name, { ...earlier, [operator]: operand });
    const values = [operand]
      .flat()
      .map((value) => (typeof value === "string" ? `“${value}”` : value));
    meanings.push(`${each.name} ${WORDS[operator]} ${values.join(" or ")}`);
  }
  return { json: JSON.stringify(Object.fromEntries(fields)), meaning: meanings.join(", and ") };
}

function conditionOf({ clause, sign, value }) {
  if (/\sor\s|\|\|/i.test(masked(value))) {
    throw puzzled(clause, "For one of several, write: rev = 2 | 3. Quote text that holds “or”.");
  }
  const choices = split(value, /\|/g);
  if (choices.includes("")) throw puzzled(clause, "Give a value on each side of |.");
  // A number may have been stored as text.
  const either = (each) =>
    typeof valueOf(each) === "number" ? [valueOf(each), each] : valueOf(each);
  if (sign === "=") return ["in", choices.flatMap(either)];
  if (choices.length > 1) throw puzzled(clause, `${sign} takes one value.`);
  if (sign === "!=") return ["ne", valueOf(value)];
  if (NUMBER.test(value)) return [OPERATORS[sign], Number(value)];
  if (/^[-+.$€£]*\d/.test(value) && !DATE.test(value)) {
    throw puzzled(clause, "Give the bare number, in the unit that it was stored in.");
  }
  return [OPERATORS[sign], isQuoted(value) ? value.slice(1, -1) : value];
}

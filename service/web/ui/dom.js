// Building elements. A string only ever becomes a text node, never markup.

const AT_A_TIME = 40;

/** `h("p.note", {title: "…"}, "text", child)`. Properties are optional; `on…` ones listen. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  const properties = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value !== false && value != null) {
      element.setAttribute(name, value === true ? "" : value);
    }
  }
  return fill(element, rest);
}

/** Replace an element's children. Lists are flattened, and what is false is left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

export const button = (label, onclick, kind = "plain") =>
  h(`button.button.${kind}`, { type: "button", onclick }, label);

export const field = (label, control) => h("label.field", h("span", label), control);

export const waiting = (text) => h("p.waiting", { role: "status" }, text);

/** The service's words, with what it puts in backticks set as code. */
export const worded = (text) =>
  text.split(/`([^`]+)`/).map((piece, i) => (i % 2 ? h("code", piece) : piece));

/** With `retry`, an error that may pass gets a button for it. */
export const failure = (error, retry) =>
  h(
    "div.notice.error",
    h("p", { role: "alert" }, worded(error.message)),
    error.mayPass && retry && button("Try again", retry),
  );

export const warning = (text) => h("p.notice.warning", worded(text));

export const card = (label) => h("section.card", { "aria-label": label });

export const heading = (title, note) => h("header", h("h2", title), h("span.note", note));

/** Each option is a value, or a pair of a value and its words. */
export function select(properties, options) {
  const option = ([value, words = value]) => h("option", { value }, words);
  return h(
    "select",
    properties,
    options.map((each) => option([each].flat())),
  );
}

export const form = (classes, onsubmit, ...content) =>
  h(
    `form.${classes}`,
    { autocomplete: "off", onsubmit: (event) => (event.preventDefault(), onsubmit()) },
    content,
  );

/** Append the first few items to a list, and a button for the next few. */
export function some(list, items, render, from = 0) {
  const to = from + AT_A_TIME;
  const showMore = () => {
    const last = more.previousSibling;
    more.remove();
    some(list, items, render, to);
    last.nextSibling.querySelector("button")?.focus();
  };
  const more = h("li.more", button("Show more", showMore));
  list.append(...items.slice(from, to).map((item, i) => render(item, from + i)));
  if (items.length > to) list.append(more);
  return list;
}

export const empty = (title, text, ...actions) =>
  h("div.empty", h("h2", title), h("p", text), h("div.row", actions));

/** Pairs of a name and a value. Those without a value are left out. */
export const facts = (pairs) =>
  h(
    "dl.facts",
    pairs.map(([name, value]) => value && h("div", h("dt", name), h("dd", value))),
  );

/** Mark one of a parent's buttons as the chosen one. */
export function press(parent, chosen) {
  for (const each of parent.querySelectorAll("[aria-pressed]")) {
    each.setAttribute("aria-pressed", each === chosen);
  }
}

/** A list of buttons. `onchoose` gets the chosen one's index, or null when it is pressed again. */
export function picks(items, render, onchoose) {
  const list = h("ol.picks");
  return some(list, items, (item, index) => {
    const onclick = ({ currentTarget: chosen }) => {
      const again = chosen.matches("[aria-pressed=true]");
      press(list, !again && chosen);
      onchoose(again ? null : index);
    };
    return h("li", h("button.pick", { onclick, "aria-pressed": "false" }, render(item, index)));
  });
}

/** A row of buttons, of which `set(name)` marks one. `kind` is "choice" or "chip". */
export function choice(label, names, onchoose, kind = "choice") {
  const buttons = names.map((name) => button(name, () => (set(name), onchoose(name)), kind));
  for (const each of buttons) each.setAttribute("aria-pressed", false);
  const element = h(`div.${kind}s`, { role: "group", "aria-label": label }, buttons);
  const set = (name) => press(element, buttons[names.indexOf(name)]);
  set(names[0]);
  return { element, set };
}

/**
 * A runner of `work(signal)`, where each run aborts the one before.
 * Meanwhile the element is marked busy. An error is put above its content, which stays.
 */
export function latest(element, onerror) {
  let current;
  const remove = (selector) => element.querySelector(`:scope > ${selector}`)?.remove();
  onerror ??= (error, retry) => (remove(".waiting"), element.prepend(failure(error, retry)));
  return async function run(work) {
    current?.abort();
    const { signal } = (current = new AbortController());
    element.setAttribute("aria-busy", "true");
    remove(".error");
    try {
      await work(signal);
    } catch (error) {
      if (!signal.aborted) onerror(error, () => run(work));
    }
    if (!signal.aborted) element.removeAttribute("aria-busy");
  };
}

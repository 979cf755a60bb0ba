// Building elements. A string only ever becomes a text node, never markup.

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

export const failure = (error) => h("p.notice.error", { role: "alert" }, worded(error.message));

export const empty = (title, text, ...actions) =>
  h("div.empty", h("h2", title), h("p", text), h("div.row", actions));

/** Pairs of a name and a value. Those without a value are left out. */
export const facts = (pairs) =>
  h("dl.facts", pairs.map(([name, value]) => value && h("div", h("dt", name), h("dd", value))));

/** Mark one of a parent's buttons as the chosen one. */
export function press(parent, chosen) {
  for (const each of parent.querySelectorAll("button")) {
    each.setAttribute("aria-pressed", each === chosen);
  }
}

/** A row of buttons, one of them chosen. */
export function choice(label, names, onchoose) {
  const buttons = names.map((name) => button(name, () => (set(name), onchoose(name)), "choice"));
  const element = h("div.choices", { role: "group", "aria-label": label }, buttons);
  const set = (name) => press(element, buttons[names.indexOf(name)]);
  set(names[0]);
  return { element, set };
}

/**
 * A runner of `work(signal)`, where each run aborts the one before.
 * Meanwhile the element is marked busy, and an error takes the place of its content.
 */
export function latest(element, onerror = (error) => fill(element, failure(error))) {
  let current;
  return async (work) => {
    current?.abort();
    const { signal } = (current = new AbortController());
    element.setAttribute("aria-busy", "true");
    try {
      await work(signal);
    } catch (error) {
      if (!signal.aborted) onerror(error);
    }
    if (!signal.aborted) element.removeAttribute("aria-busy");
  };
}

// Word of what has happened to a collection, for whichever view is open and for adds under way.
// It has "grown" while an add goes on, has "changed", or was "deleted".

const news = new EventTarget();

export const announce = (name, what) => news.dispatchEvent(new Event(`${what} ${name}`));

export const listen = (name, what, listener, signal) =>
  news.addEventListener(`${what} ${name}`, listener, { signal });

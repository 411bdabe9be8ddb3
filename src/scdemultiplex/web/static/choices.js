// What the user has chosen and typed. The tab keeps it for each page, so that a reload loses nothing.
export const form = document.querySelector("form[data-address]");

// Objects here have no prototype, so that a tag named `constructor` or `__proto__` is an ordinary key.
const bare = (values) => Object.assign(Object.create(null), values);
const isTable = (value) => value && typeof value === "object" && !Array.isArray(value);
export const parse = (text) => JSON.parse(text, (_, value) => (isTable(value) ? bare(value) : value));

const key = (page = form.id) => `${page} ${form.dataset.address}`;
export const recall = () => parse(sessionStorage.getItem(key()) ?? form.dataset.choices);
export const remember = (choices, page) => sessionStorage.setItem(key(page), JSON.stringify(choices));
export const forget = () => sessionStorage.removeItem(key());

// Set a tag's entry in one well of a column of the choices, such as `samples`. Null takes it out.
export function setInWell(table, well, tag, value) {
  table[well] ??= bare();
  if (value !== null) table[well][tag] = value;
  else delete table[well][tag];
  if (!Object.keys(table[well]).length) delete table[well];
}

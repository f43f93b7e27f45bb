// A text and a form that follow each other: the builder's line, or the simulator's file.
import { act, amend, state } from "./state.js";

/**
 * The edited fields are laid over the text, and not written into it. So a field that is empty for a
 * moment takes nothing from the text for good.
 * @typedef {object} Draft
 * @property {string} text as it was typed
 * @property {string} base the last text that was valid
 * @property {Record<string, string>} fields as they were typed
 * @property {Record<string, string>} accepted the fields' values that the engine last took
 * @property {Record<string, string>} settled those that it had taken when the user began this edit
 * @property {boolean} lagging whether the text on the page lacks some of the fields
 */

/** @typedef {{ value: string, base: string, accepted: Record<string, string>, form: Record<string, string> }} Reading */

/** @type {(text: string, base?: string) => Draft} */
const draftOf = (text, base = "") => ({ text, base, fields: {}, accepted: {}, settled: {}, lagging: false });

/**
 * @param {HTMLElement} root the view
 * @param {HTMLInputElement} editor of the text
 * @param {string} name of the last valid value, in the link
 * @param {string} initial the value when the link has none
 * @param {(input: HTMLInputElement) => Record<string, string>} fieldOf
 */
export function wireDraft(root, editor, name, initial, fieldOf) {
  const value = () => state.saved(name) ?? initial;
  /** @returns {Draft} */
  const current = () => state.typed(root.id) ?? draftOf(value());
  let midEdit = false;

  /** @returns {Draft} */
  function withText() {
    return current().lagging ? { ...current(), text: editor.value } : draftOf(editor.value, value());
  }

  /**
   * @param {HTMLInputElement} input
   * @returns {Draft}
   */
  function withField(input) {
    const draft = current();
    const settled = midEdit ? draft.settled : draft.accepted;
    midEdit = true;
    return { ...draft, fields: { ...draft.fields, ...fieldOf(input) }, settled, lagging: true };
  }

  root.addEventListener("input", (event) => {
    const input = /** @type {HTMLInputElement} */ (event.target);
    if (!input.name) return;
    const isTyped = event instanceof InputEvent && event.inputType;
    act({ typed: { [root.id]: input === editor ? withText() : withField(input) } }, isTyped ? input : undefined);
  });
  for (const type of ["change", "focusout"]) {
    root.addEventListener(type, () => {
      midEdit = false;
    });
  }

  return {
    value,
    request() {
      const { text, base, fields, settled } = current();
      return { text, base, fields, settled };
    },
    /** @param {string} text takes the place of the text and the fields */
    replace: (text) => act({ saved: { [name]: text }, typed: { [root.id]: draftOf(text) } }),
    /**
     * Saves what is valid, and shows the text. It returns what the fields are to show.
     * @param {Reading} reading
     */
    accept({ value, base, accepted, form }) {
      const draft = current();
      const textIsValid = base === draft.text;
      const lagging = !textIsValid && Object.keys(draft.fields).length > 0;
      amend({ saved: { [name]: value }, typed: { [root.id]: { ...draft, base, accepted, lagging } } });
      const text = textIsValid && Object.keys(accepted).length ? value : draft.text;
      if (editor.value !== text) editor.value = text;
      return { ...form, ...draft.fields };
    },
  };
}

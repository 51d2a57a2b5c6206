// The state of the form. Gradio's fields and our own widgets make one draft, which survives a
// reload and becomes an order: the request for a job that is sent to the server.
import { dropzone } from "./dropzone.js";
import { whyNotOnPage } from "./input.js";
import { methods } from "./methods.js";
import { answerOf } from "./reasoning.js";
import { isWhole, titleOf } from "./runs.js";
import { served } from "./served.js";
import { catalogue } from "./server.js";
import { changesOf, settings } from "./settings.js";
import { tab } from "./storage.js";
import { mediaIn, textIn, toInput, turnsOf } from "./turns.js";

const MOST_SET_ASIDE = 5;
// The default token limits without and with thinking, as in decodelens/engine/request.py.
const USUAL_TOKENS = [64, 4096];

/**
 * A string that identifies a draft. It omits thumbnails, and the pasted text, which is never
 * replaced.
 */
const signature = (draft) =>
  JSON.stringify(draft, (key, value) => (key === "text" ? null : (value?.sha256 ?? value)));

/**
 * Keeps four frames per clip. All of them would fill the tab's storage, and can be decoded again.
 */
const withFewFrames = (value) =>
  JSON.parse(
    JSON.stringify(value, (_, part) =>
      part?.kind === "video" ? { ...part, frames: part.frames.slice(0, 4) } : part,
    ),
  );

export const form = {
  /** Gradio's fields, by their names in app/page/layout.py. */
  values: null,
  /** The turns that the question continues from. */
  earlier: [],
  /** The title of the answer that the conversation continues from, such as "ATED". */
  followed: "",
  /** The visitor's drafts that an example or a follow-up replaced, the latest last. */
  setAside: [],
  /**
   * Signatures of three drafts: the last that the page filled in, the last run and the last stored.
   */
  borrowed: "",
  sent: "",
  stored: "",
  /** Values that Gradio has yet to fetch. */
  pending: null,
  push() {},
  onchange(_edited) {},

  /** Call once Gradio has given its fields' defaults. */
  start(values) {
    const saved = tab.get("form");
    this.values = values;
    this.borrowed = signature(this.draft());
    if (!saved) return this.changed();
    const { draft, ...state } = saved;
    Object.assign(this, state);
    this.load(draft);
    this.changed(); // Otherwise Gradio's echo of these values would count as an edit.
  },

  read(values) {
    if (this.pending) return;
    if (values.frames !== this.values.frames) dropzone.showFrames(values.frames);
    const switched = Boolean(values.thinking) !== Boolean(this.values.thinking);
    const [before, after] = values.thinking ? USUAL_TOKENS : USUAL_TOKENS.toReversed();
    this.values = values;
    if (switched && values.max_new_tokens === before) {
      this.values = { ...values, max_new_tokens: after };
      this.pending = this.values;
      this.push();
    }
    this.changed();
  },

  fetch() {
    const values = this.pending ?? this.values;
    this.pending = null;
    return values;
  },

  draft() {
    return {
      values: this.values,
      methods: methods.chosen,
      preset: methods.preset,
      changes: structuredClone(settings.changes),
      pictures: dropzone.pictures,
      earlier: this.earlier,
    };
  },

  load(draft) {
    const offered = draft.values.lineup in catalogue.lineups;
    const { lineup } = offered ? draft.values : this.values;
    this.values = { ...this.values, ...draft.values, lineup };
    this.pending = this.values;
    this.earlier = draft.earlier;
    settings.changes = draft.changes;
    methods.set(draft.methods, draft.preset);
    settings.draw();
    dropzone.set(draft.pictures, mediaIn(draft.earlier));
    dropzone.showFrames(this.values.frames);
    this.push();
  },

  changed() {
    if (!this.values) return;
    settings.show(methods.chosen, methods.preset);
    const draft = this.draft();
    const current = signature(draft) + draft.values.text;
    const edited = current !== this.stored;
    this.stored = current;
    const { borrowed, sent, setAside, followed } = this;
    tab.set("form", withFewFrames({ draft, borrowed, sent, setAside, followed }));
    this.onchange(edited);
  },

  /**
   * Loads parts of a draft. The current draft is set aside first, unless the page filled it in or
   * its signature is in `disposable`.
   */
  replace(parts, disposable = []) {
    const before = this.draft();
    if (![this.borrowed, ...disposable].includes(signature(before)))
      this.setAside = [...this.setAside, before].slice(-MOST_SET_ASIDE);
    this.load({ ...before, ...parts, values: { ...before.values, ...parts.values } });
    this.borrowed = signature(this.draft());
    this.changed();
  },

  /** Restores the draft that was set aside last. If the current one was edited, it is set aside. */
  restore() {
    const [draft, currentDraft] = [this.setAside.pop(), this.draft()];
    if (signature(currentDraft) !== this.borrowed) this.setAside.unshift(currentDraft);
    this.load({ ...draft, values: { ...draft.values, text: this.values.text } });
  },

  discard() {
    this.setAside.pop();
    this.changed();
  },

  /** Fills the form from a run. With `anyModels`, it also copies models that are in no line-up. */
  adopt(run, anyModels = false, disposable = []) {
    const results = run.results.filter(
      (result) => result.method in catalogue.methods && !result.branch,
    );
    const ids = String(run.models.map((model) => model.id));
    const lineup = lineupOf(run);
    const { system, turns } = withoutSystem(turnsOf(run));
    const { prompt, max_new_tokens, seed, frames, detail } = run;
    const models = lineup ? { lineup, own: "" } : anyModels && catalogue.owner && { own: ids };
    const switches = { check: Boolean(run.check), thinking: Boolean(run.thinking) };
    this.replace(
      {
        values: { prompt, system, max_new_tokens, seed, frames, detail, ...switches, ...models },
        methods: [...new Set(results.map((result) => result.method))],
        preset: run.preset,
        changes: Object.fromEntries(
          results.map((result) => [result.method, changesOf(run, result)]),
        ),
        pictures: mediaIn(turns.slice(-1)),
        earlier: turns.slice(0, -1),
      },
      disposable,
    );
  },

  /**
   * Makes the next question a follow-up to this answer. A typed question and the settings are kept.
   */
  continueFrom(run, result) {
    const { system, turns } = withoutSystem(turnsOf(run));
    const used = [this.borrowed, this.sent].filter(Boolean).map((text) => JSON.parse(text));
    const oldPrompts = [run.prompt, ...used.map((draft) => draft.values.prompt)];
    const prompt = oldPrompts.includes(this.values.prompt) ? "" : this.values.prompt;
    const knownHashes = [
      ...mediaIn(turns).map(({ sha256 }) => sha256),
      ...used.flatMap((draft) => draft.pictures),
    ];
    const losesWork =
      dropzone.pictures.some(({ sha256 }) => !knownHashes.includes(sha256)) ||
      ![system, ...used.map((draft) => draft.values.system), ""].includes(this.values.system ?? "");
    this.followed = titleOf(run, result);
    this.replace(
      {
        values: { prompt, system, frames: run.frames },
        pictures: [],
        earlier: [...turns, answerTurn(run, result)],
      },
      losesWork ? [] : [signature(this.draft())],
    );
    if (prompt) this.markAsUserWork();
  },

  /** Identifies the form's conversation, so that `appendAnswer` can tell if the user left it. */
  conversation() {
    return this.earlier.length ? signature(this.earlier) : "";
  },

  /** Appends an answered follow-up to the conversation, and keeps what was entered meanwhile. */
  appendAnswer(run, conversation) {
    const answers = run.results.filter((result) => isWhole(result) && !result.branch);
    const result = answers.find((answer) => titleOf(run, answer) === this.followed) ?? answers[0];
    if (!result || !conversation || conversation !== this.conversation()) return;
    const { turns } = withoutSystem(turnsOf(run));
    const sent = mediaIn(turns).map(({ sha256 }) => sha256);
    const pictures = dropzone.pictures.filter(({ sha256 }) => !sent.includes(sha256));
    const prompt = this.values.prompt?.trim() === run.prompt.trim() ? "" : this.values.prompt;
    const earlier = [...turns, answerTurn(run, result)];
    this.replace({ values: { prompt }, pictures, earlier }, [signature(this.draft())]);
    if (prompt || pictures.length) this.markAsUserWork();
  },

  /** Counts the draft as the visitor's work, so that an example sets it aside. */
  markAsUserWork() {
    this.borrowed = "";
    this.changed();
  },

  /** Makes the question stand alone again. It takes the conversation's pictures if it has none. */
  leaveConversation() {
    const { pictures } = dropzone;
    this.replace({ earlier: [], pictures: pictures.length ? pictures : mediaIn(this.earlier) }, [
      signature(this.draft()),
    ]);
    this.markAsUserWork();
  },

  turns() {
    const { system, prompt } = this.values;
    const question = { role: "user", content: [...dropzone.pictures, prompt ?? ""] };
    if (!system?.trim()) return [...this.earlier, question];
    const rest = this.earlier.filter(({ role }) => role !== "system");
    return [{ role: "system", content: [system] }, ...rest, question];
  },

  /** The fields of an order other than its media and messages. */
  options() {
    const { lineup, max_new_tokens, seed, frames, detail, check, thinking } = this.values;
    const usable = frames >= 1 && frames <= catalogue.limits.frames;
    const hasVideo = mediaIn(this.turns()).some(({ kind }) => kind === "video");
    return {
      models: (catalogue.owner && this.values.own?.trim()) || lineup,
      methods: methods.runnable,
      preset: methods.preset,
      settings: settings.chosen(methods.chosen),
      check: check && !served.noCheck,
      frames: usable || hasVideo ? frames : null,
      ...{ max_new_tokens, seed, detail, thinking },
    };
  },

  async order() {
    // If a file is refused, this throws, and the run that waited for it does not start.
    await dropzone.arriving;
    if (!dropzone.pictures.length && !this.earlier.length)
      throw new Error("Add an image or a video first.");
    if (!this.values.prompt?.trim()) throw new Error("Type a question first: the prompt is empty.");
    this.sent = signature(this.draft());
    return { ...this.options(), ...(await toInput(this.turns())) };
  },

  async orderForText() {
    await dropzone.arriving;
    const pictures = mediaIn(this.turns());
    if (!pictures.length) throw new Error("Add an image or a video first.");
    const { models, frames, detail } = this.options();
    const { media } = await toInput([{ role: "user", content: pictures }]);
    return { media, models, frames, detail, text: this.values.text ?? "" };
  },

  /** The hashes of every picture that the form could still need. */
  hashes() {
    return [this.draft(), ...this.setAside]
      .flatMap(({ pictures, earlier }) => [...pictures, ...mediaIn(earlier)])
      .map((media) => media.sha256);
  },
};

const answerTurn = (run, result) => ({
  role: "assistant",
  content: [answerOf(result.text)], // Chat templates drop the reasoning of earlier turns too.
  by: titleOf(run, result),
});

const lineupOf = (run) =>
  Object.keys(catalogue.members).find(
    (name) => String(catalogue.members[name]) === String(run.models.map((model) => model.id)),
  );

/** Why the form cannot repeat this run, or "" if it can. */
export function whyNotInForm(run) {
  if (!run.preset) return "No method made this text, so there is nothing to run again.";
  if (run.processor || run.template)
    return "The form has no place for this run's processor or template, so it cannot repeat it.";
  return whyNotOnPage(run);
}

/** Whether this visitor may run these models. */
export const mayRun = (run) => Boolean(catalogue.owner || lineupOf(run));

/**
 * Splits off the system prompt. An empty one stays a turn, because it turns off a line-up's default
 * system prompt, which an empty field does not.
 */
function withoutSystem(turns) {
  const system = turns[0].role === "system" ? textIn(turns[0]) : "";
  return system.trim() ? { system, turns: turns.slice(1) } : { system: "", turns };
}

for (const widget of [dropzone, methods, settings]) widget.onchange = () => form.changed();

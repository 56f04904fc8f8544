// The view of a whole project: how far the review is, how often its suggestions are accepted, the
// model's versions, and the steps that accepted tags in bulk.

import * as api from "./api.js";
import { go, linkTo } from "./address.js";
import { describeBulk, undoBulk } from "./bulk.js";
import { acceptanceChart } from "./chart.js";
import { STATES } from "./desk.js";
import {
  $, busy, confirmed, counted, element, emit, notify, number, on, percent, redraw, sentence, setText, showError, showView, timeOf,
} from "./dom.js";
import * as outbox from "./outbox.js";
import { refreshProject, session } from "./session.js";

const FEWEST_TO_LEARN = 10; // papers with decisions
const FEW_VERSIONS = 6;
let points = [];
let latest = 0;
let showsAllVersions = false;

const cells = (...contents) => contents.map((content) => element("td", {}, content));

// How far the review is

function showCounts() {
  const { name, counts } = session.project;
  const states = ["done", "started", "machine", "new"];
  $("overview-heading").textContent = name;
  $("overview-facts").textContent = `${number(counts.done)} of ${counted(counts.all, "paper")} reviewed`;
  $("shares").replaceChildren(...states.filter((state) => counts[state]).map((state) => {
    const part = element("i", { class: state });
    part.style.flexGrow = counts[state];
    return part;
  }));
  redraw($("counts"), states.map((state) => element("li", {}, element(
    "a",
    { id: `count-${state}`, href: linkTo({ view: "review", project: name, state }) },
    element("strong", {}, number(counts[state])),
    element("span", {}, element("i", { class: state }), STATES[state]),
  ))));
}

function showPeople(people) {
  $("people").hidden = people.length < 2;
  $("people").textContent = `Reviewed by ${people.map(({ person, papers }) => `${person} (${number(papers)})`).join(", ")}.`;
}

// Accepted suggestions

/** One point is a few papers, which chance moves a lot. So the first and the last third are compared. */
function acceptanceWords() {
  if (!points.length) return "The chart starts when suggestions are first accepted or rejected here.";
  const sum = (run, field) => run.reduce((total, point) => total + point[field], 0);
  const shareOf = (run) => percent(sum(run, "accepted") / sum(run, "suggested"));
  const { papers } = points.at(-1);
  const third = Math.floor(points.length / 3);
  if (!third) return `${shareOf(points)} were accepted, on ${counted(papers, "paper")}.`;
  const [first, last] = [points[third - 1].papers, papers - points.at(-third - 1).papers];
  const [early, late] = [shareOf(points.slice(0, third)), shareOf(points.slice(-third))];
  return `${early} were accepted on the first ${counted(first, "paper")}, and ${late} on the last ${number(last)}.`;
}

function drawChart() {
  const width = $("chart").clientWidth;
  $("chart").replaceChildren(...(points.length && width ? [acceptanceChart(points, width)] : []));
}

function showAcceptance() {
  $("acceptance-words").textContent = acceptanceWords();
  $("acceptance-figures").hidden = !points.length;
  const row = ({ papers, share, accepted, suggested, version }) => (
    element("tr", {}, cells(number(papers), percent(share), `${number(accepted)} of ${number(suggested)}`, String(version)))
  );
  $("acceptance-rows").replaceChildren(...points.map(row));
  drawChart();
}

new ResizeObserver(() => requestAnimationFrame(drawChart)).observe($("acceptance-words"));

// The model's versions

function learningWords() {
  const { model, counts, learning } = session.project;
  if (learning.problem) return sentence(learning.problem);
  if (!model) return "The server has no model with this project's vocabulary, so there are no new suggestions.";
  if (learning.busy) return "Learning now. You can go on reviewing.";
  if (!learning.enabled) return "Learning is paused.";
  if (counts.done + counts.started < FEWEST_TO_LEARN) return `Learning starts when ${FEWEST_TO_LEARN} papers have decisions.`;
  return learning.waiting ? `Decisions on ${counted(learning.waiting, "paper")} will be learnt next.` : "No new decisions wait to be learnt.";
}

/** A name as one word of a shell's command. */
const quoted = (name) => (/^[\w.-]+$/.test(name) ? name : `"${name}"`);

function showLearning() {
  const { name, model, counts, learning } = session.project;
  setText($("learning-words"), learningWords());
  $("learn-now").hidden = $("pause").hidden = !model;
  $("learn-now").setAttribute("aria-disabled", learning.busy || counts.done + counts.started < FEWEST_TO_LEARN);
  $("pause").textContent = learning.enabled ? "Pause learning" : "Resume learning";
  $("export-command").textContent = `papertag project export-model ${quoted(name)} --out new.papertag`;
}

async function change(words, work) {
  if (await busy(words, work)) await refreshProject().then(loadDetails);
}

function versionRow(version, current) {
  const { number: place, at, papers, checked_on: checkedOn, quality, previous_quality: previous, taken, available } = version;
  const restore = () => change("Restoring…", async () => {
    await session.routes.restore(place);
    return notify("summary", `Version ${place} suggests the tags from now on. Papers that are open or begun keep theirs.`);
  });
  const isCurrent = taken && place === current;
  const button = { id: `restore-${place}`, "aria-label": `Restore version ${place}`, onclick: restore };
  let outcome = element("small", {}, taken ? "No longer kept" : "Not taken");
  if (isCurrent) outcome = element("strong", {}, "In use");
  else if (available) outcome = element("button", button, "Restore");
  const figure = (share) => `${(100 * share).toFixed(1)}%`;
  const check = typeof quality === "number" && [
    figure(quality),
    element("small", {}, `${typeof previous === "number" ? `against ${figure(previous)}, ` : ""}on ${counted(checkedOn, "paper")}`),
  ];
  const name = [`Version ${place}`, element("small", {}, place ? at && timeOf(at) : "The served model")];
  return element(
    "tr",
    { class: isCurrent ? "current" : taken ? "" : "refused" },
    element("th", { scope: "row" }, name),
    cells(place ? counted(papers, "paper") : "–", check || "–", outcome),
  );
}

function showVersions({ current, versions }) {
  const isShown = (version, place) => showsAllVersions || place < FEW_VERSIONS || [0, current].includes(version.number);
  const shown = versions.filter(isShown);
  redraw($("version-rows"), shown.map((version) => versionRow(version, current)));
  $("all-versions").hidden = shown.length === versions.length;
}

$("all-versions").onclick = () => {
  showsAllVersions = true;
  $("versions").focus({ preventScroll: true });
  loadDetails();
};
$("pause").onclick = () => change("Saving…", () => session.routes.setLearning({ enabled: !session.project.learning.enabled }));
$("learn-now").onclick = ({ target }) => {
  if (target.getAttribute("aria-disabled") !== "true") change("Starting…", () => session.routes.setLearning({ now: true }));
};

// Steps in bulk

function bulkRow(bulk, place) {
  const words = `${describeBulk(bulk)}, at a precision of ${percent(bulk.precision)}`;
  const undo = element("button", { id: `undo-bulk-${place}`, "aria-label": `Undo ${words}`, onclick: () => undoBulk(bulk) }, "Undo");
  return element(
    "li",
    { class: bulk.undone ? "undone" : "" },
    element("p", {}, words, element("small", {}, `${bulk.person} · ${timeOf(bulk.at)}`)),
    bulk.undone ? element("small", {}, "Undone") : undo,
  );
}

// The whole view

async function loadDetails() {
  const [ticket, { routes }] = [++latest, session];
  const isWanted = () => ticket === latest && routes === session.routes;
  const load = () => Promise.all([routes.progress(), routes.versions(), routes.bulks()]);
  const [progress, versions, bulks] = (await api.persistently(load, isWanted).catch(showError)) ?? [];
  if (!progress || !isWanted()) return;
  $("overview").removeAttribute("aria-busy");
  points = progress.points.filter((point) => point.suggested);
  showPeople(progress.people);
  showAcceptance();
  showVersions(versions);
  redraw($("bulk-list"), bulks.map(bulkRow));
}

function refresh() {
  showCounts();
  showLearning();
  $("delete-project").hidden = !session.server.is_owner;
  loadDetails();
}

export function showProgress() {
  showsAllVersions = false;
  $("overview").setAttribute("aria-busy", true);
  showView("overview", `Progress · ${session.project.name}`);
  refresh();
  refreshProject();
}

on(["project", "papers"], () => !$("overview").hidden && session.project && refresh());

$("report").onclick = async () => {
  // A browser lets a page open a tab only during the click.
  const tab = window.open();
  if (tab) tab.document.title = tab.document.body.textContent = "Writing the report…";
  const url = await busy("Writing the report…", () => outbox.allSent().then(session.routes.report));
  if (!url) return tab?.close();
  if (tab) tab.opener = null;
  (tab ?? window).location.assign(new URL(url, location.href));
};

$("clear").onclick = async () => {
  const { project: { name, counts }, routes } = session;
  const message = `All ${counted(counts.all, "paper")} leave the project for everyone. ` +
    "The decisions on a paper come back if it is added again.";
  if (!(await confirmed("Remove all papers?", message, "Remove all"))) return;
  if (!(await busy("Removing…", () => outbox.allSent().then(() => routes.remove({ all: true }))))) return;
  await refreshProject();
  go({ view: "add", project: name });
  emit("papers");
};

$("delete-project").onclick = async () => {
  const { project: { name, uid, counts }, routes } = session;
  const message = `“${name}” goes for everyone, with its ${counted(counts.all, "paper")}, its decisions and its versions ` +
    "of the model. The server keeps its file in the folder of deleted projects.";
  if (!(await confirmed("Delete this project?", message, "Delete"))) return;
  if (!(await busy("Deleting…", () => outbox.allSent().then(() => routes.delete(uid))))) return;
  session.server.projects = session.server.projects.filter((project) => project.name !== name);
  go({ view: "home" }, { replace: true });
};

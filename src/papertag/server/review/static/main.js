// Starts the page, and switches between adding papers and reviewing them.

import { $, counted, element } from "./dom.js";
import { chooseModel, on, session, start } from "./session.js";
import "./adding.js";
import "./download.js";
import "./keys.js";
import "./list.js";
import "./paper.js";
import "./search.js";

function show(view) {
  const wasHidden = $(view).hidden;
  for (const id of ["starting", "welcome", "desk"]) $(id).hidden = id !== view;
  $("actions").hidden = $("back").hidden = !session.entries.length;
  $("add").hidden = view === "welcome";
  if (wasHidden) (view === "desk" ? $("verdict") : $("paste").elements.title).focus({ preventScroll: true });
}

function showModels() {
  const { models, model } = session;
  $("model").replaceChildren(...models.map(({ name }) => element("option", { value: name }, name)));
  $("model").value = model.name;
  $("model-choice").hidden = models.length < 2;
  const facts = [models.length < 2 && model.name, counted(model.labels, "label")];
  $("model-facts").textContent = facts.filter(Boolean).join(" · ");
}

function begin() {
  start().catch((error) => {
    const retry = element("button", { onclick: begin }, "Try again");
    $("starting").classList.remove("waiting");
    $("starting").replaceChildren(element("span", { role: "alert" }, error.message), retry);
  });
}

on(["papers"], () => {
  showModels();
  show(session.entries.length ? "desk" : "welcome");
});
$("model").onchange = ({ target }) => chooseModel(target.value);
$("add").onclick = () => show("welcome");
$("back").onclick = () => show("desk");
begin();

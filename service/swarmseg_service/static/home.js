// Uploading scans, and the list of jobs.

import { call, upload } from "./api.js";
import { $, headline, make, trouble } from "./dom.js";

const PAGE = 50;
const rows = new Map();
let shown = PAGE;
let uploading = Promise.resolve();
let unsent = 0;

function newRow(name) {
  const row = $("#row").content.firstElementChild.cloneNode(true);
  $(".name", row).textContent = name;
  return row;
}

function setState(row, kind, text, progress = null) {
  row.className = kind;
  $(".state span", row).textContent = text;
  Object.assign($("progress", row), { hidden: progress === null, value: progress ?? 0, ariaLabel: text });
}

function setRemoval(row, verb, action) {
  const ariaLabel = `${verb} ${$(".name", row).textContent}`;
  Object.assign($(".remove", row), { textContent: verb, ariaLabel, onclick: action });
}

function send(file) {
  const row = newRow(file.name);
  const cancel = new AbortController();
  const query = [...new FormData($("#options"))].filter(([, value]) => value.trim());
  const dismiss = () => (cancel.abort(), row.remove());
  setState(row, "busy", "Waiting to upload", 0);
  setRemoval(row, "Cancel", dismiss);
  $("#uploads").append(row);
  $("#no-jobs").hidden = true;
  unsent += 1;
  uploading = uploading.then(async () => {
    try {
      await upload(file, query, cancel.signal, (share) =>
        setState(row, "busy", share < 1 ? `Uploading, ${Math.round(100 * share)}%` : "Checking the file", share),
      );
      row.remove();
      await refresh();
    } catch (error) {
      setState(row, "failed", error.message);
      setRemoval(row, "Dismiss", dismiss);
      if (error.message.includes(" --")) $("#options details").open = true;
    }
    unsent -= 1;
  });
}

function update(row, job) {
  const finished = !["queued", "running"].includes(job.status);
  $(".when", row).textContent = new Date(job.created).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  if (job.status === "done") {
    const doubtful = job.summary.warnings.length > 0;
    const estimated = job.summary.voxel_source === "estimated";
    const remark = doubtful ? ", with a warning" : estimated ? ", voxel size estimated" : "";
    setState(row, doubtful ? "done doubtful" : "done", headline(job.summary) + remark);
    $(".name", row).href = $(".view", row).href = `#job=${job.id}`;
    $(".download", row).href = `jobs/${job.id}/zip`;
  } else if (job.status === "running") {
    setState(row, "busy", `${job.doing}, ${Math.round(100 * job.progress)}%`, job.progress);
  } else {
    setState(row, job.status, job.error ?? job.status);
  }
  setRemoval(row, finished ? "Delete" : "Cancel", async () => {
    // Asked of a running job too, since it may have finished by now.
    if (job.status === "cancelled" || confirm(`Delete ${job.name} and its results from the server?`)) {
      await call(`jobs/${job.id}`, "DELETE").then(refresh, (error) => trouble(error.message));
    }
  });
}

// Rows are changed in place, so that the keyboard's focus stays where it is.
async function refresh() {
  const jobs = await call(`jobs?limit=${shown + 1}`);
  $("#more").hidden = jobs.splice(shown).length === 0;
  const ids = new Set(jobs.map((job) => job.id));
  for (const [id, row] of rows) if (!ids.has(id)) row.remove(), rows.delete(id);
  jobs.forEach((job, place) => {
    if (!rows.has(job.id)) {
      rows.set(job.id, newRow(job.name));
      $("#jobs").insertBefore(rows.get(job.id), $("#jobs").children[place] ?? null);
    }
    update(rows.get(job.id), job);
  });
  $("#no-jobs").hidden = jobs.length + $("#uploads").children.length > 0;
}

export async function showHome(signal, reveal) {
  const models = await call("models");
  const select = $("#options").model;
  if (!select.length) select.append(...models.map(({ name }) => make("option", { value: name }, name)));
  document.title = "swarmseg";
  reveal();
  while (!signal.aborted) {
    try {
      await refresh();
      trouble();
    } catch (error) {
      if (error.status === 401) throw error;
      trouble("The server does not answer. Accepted scans are safe, and go on when it is back.");
    }
    await new Promise((resolve) => setTimeout(resolve, $("#jobs .busy, #jobs .queued") ? 500 : 2500));
  }
}

$("#choose").onclick = () => $("#files").click();
$("#files").onchange = (event) => {
  [...event.target.files].forEach(send);
  event.target.value = "";
};
$("#options").onsubmit = (event) => event.preventDefault();
$("#more").onclick = () => ((shown += PAGE), refresh());
for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    event.preventDefault();
    $("#drop").classList.toggle("over", type === "dragover");
    if (type === "drop" && !$("#home").hidden) [...event.dataTransfer.files].forEach(send);
  });
}
addEventListener("beforeunload", (event) => unsent && event.preventDefault());

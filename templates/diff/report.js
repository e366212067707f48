const form = document.querySelector("form");
const rows = [...document.querySelectorAll("article")].map((element) => ({
  element,
  text: element.textContent.toLowerCase(),
}));
const families = document.querySelectorAll("#families button");

function update() {
  const { search, breaks, ...exact } = Object.fromEntries(new FormData(form));
  const words = search.toLowerCase().split(/\s+/);
  for (const { element, text } of rows) {
    element.hidden = !(
      words.every((word) => text.includes(word)) &&
      (!breaks || element.dataset.breaks.split(" ").includes(breaks)) &&
      Object.entries(exact).every(([name, value]) => !value || element.dataset[name] === value)
    );
  }
  for (const section of document.querySelectorAll("section")) {
    const count = section.querySelectorAll("article:not([hidden])").length;
    section.hidden = !count;
    section.querySelector("small").textContent = count;
  }
  for (const button of families) {
    button.setAttribute("aria-pressed", button.textContent === exact.family);
  }
  const shown = rows.filter(({ element }) => !element.hidden).length;
  form.querySelector("output").textContent = `${shown} of ${rows.length}`;
  document.getElementById("nothing").hidden = shown > 0;
}

for (const button of families) {
  button.disabled = false;
  button.addEventListener("click", () => {
    const { family } = form.elements;
    family.value = family.value === button.textContent ? "" : button.textContent;
    update();
  });
}
form.addEventListener("input", update);
form.addEventListener("submit", (event) => event.preventDefault());
// Going back in the browser restores the form without an input event.
window.addEventListener("pageshow", update);
form.hidden = false;
update();

for (const slider of document.querySelectorAll(".slider")) {
  const input = slider.querySelector("input");
  const follow = () => {
    slider.style.setProperty("--at", `${input.value}%`);
    input.setAttribute("aria-valuetext", `${input.value}% of the original`);
  };
  input.addEventListener("input", follow);
  follow();
}

for (const filters of document.querySelectorAll(".filters")) {
  const section = filters.closest("section");
  const findings = [...section.querySelectorAll("[data-outcome]")];
  const listed = section.querySelector(".listed");
  const search = filters.querySelector("[type=search]");
  const searched = (finding) => (finding.querySelector("summary") ?? finding).textContent;
  const texts = findings.map((finding) => searched(finding).toLowerCase());
  const apply = () => {
    const wanted = [...filters.querySelectorAll(":checked")].map((box) => box.value);
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    findings.forEach((finding, at) => {
      const chosen = !wanted.length || wanted.includes(finding.dataset.outcome);
      finding.hidden = !(chosen && words.every((word) => texts[at].includes(word)));
    });
    const active = wanted.length > 0 || words.length > 0;
    if (listed) {
      listed.hidden = !listed.querySelector("[data-outcome]:not([hidden])");
      listed.open ||= active;
    }
    const shown = findings.filter((finding) => !finding.hidden).length;
    const count = `${shown} of ${findings.length} on this page`;
    filters.querySelector("output").textContent = active ? count : "";
  };
  filters.addEventListener("input", apply);
  filters.hidden = false;
  apply();
}

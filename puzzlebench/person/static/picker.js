// The lists from which a person picks a game, a tier and a level.
"use strict";

function makePicker({ name, tiers }, chosen, levels) {
  document.title = "Play · puzzlebench";
  const pill = (text, tier, isCurrent) => html("a", { href: addressOf(tier.id), "aria-current": isCurrent && "true" }, text);
  const firstTiers = tiers.filter((tier) => tier === tiers.find(({ game }) => game === tier.game));
  const tierPills = tiers.filter(({ game }) => game === chosen.game).map(
    (tier) => pill(tier.id.slice(tier.game.length + 1), tier, tier === chosen));
  const rules = Object.entries(chosen.rules).map(([key, value]) => `${key} = ${JSON.stringify(value)}`);
  const element = html("div", { class: "picker" },
    html("h1", {}, "Play the models’ puzzles"),
    html("p", { class: "lede" }, name
      ? "Your first attempt at each level is stored, and it begins when you open the level. Later attempts are practice."
      : "This is practice, and nothing is stored. To be listed beside the models, start puzzlebench play with --name."),
    levels.half_played.length > 0 && [
      html("h3", {}, "Half played"),
      html("nav", { class: "pills begun", "aria-label": "Half played" },
        levels.half_played.map((each) => html("a", { href: addressOf(each.tier, each.position) }, each.name)))],
    html("h3", {}, "Game"),
    html("nav", { class: "pills", "aria-label": "Games" },
      firstTiers.map((tier) => pill(tier.game, tier, tier.game === chosen.game))),
    html("h3", {}, "Tier"),
    html("nav", { class: "pills", "aria-label": "Tiers" }, tierPills),
    html("p", { class: "lede" }, chosen.description, rules.length > 0 && ` Rules: ${rules.join(", ")}.`),
    html("h3", {}, "Level"),
    html("nav", { class: "levels", "aria-label": "Levels" },
      Array.from({ length: levels.size }, (_, position) => levelLink(chosen, position, levels))));
  return { element, focus: location.hash ? tierPills.find((each) => each.ariaCurrent) : null };
}

function levelLink(tier, position, { outcomes, win }) {
  const outcome = outcomes[position];
  const state = outcome === undefined ? "new" : outcome === null ? "begun" : outcome === win ? "won" : "ended";
  return html("a", { href: addressOf(tier.id, position), class: state },
    html("b", {}, String(position).padStart(3, "0")), " ",
    html("small", {}, outcome?.replaceAll("_", " ") ?? { new: "play", begun: "resume" }[state]));
}

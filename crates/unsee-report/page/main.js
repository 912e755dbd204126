// Unpacks the page's data, and starts its parts.

import { Candidates } from "./candidates.js";
import { find } from "./dom.js";
import { Labels } from "./labels.js";
import { Maps } from "./maps.js";

async function unpack() {
  const text = atob(find("data", HTMLScriptElement).text);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return /** @type {Exploration} */ (await new Response(stream).json());
}

const exploration = await unpack();
new Maps(exploration, new Candidates(exploration, new Labels(exploration)));
document.body.classList.add("ready");

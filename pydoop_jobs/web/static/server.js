export const root = document.documentElement.dataset.root;
export const one = (selector) => document.querySelector(selector);
export const make = (tag, properties, ...children) => {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
};
export const address = (path, fields) => `${path}?${new URLSearchParams(fields)}`;

// Adds what lets the server follow a file that another tab has renamed since this page loaded.
export const url = (path) => `${root}${path}${path.includes("?") ? "&" : "?"}since=${document.documentElement.dataset.since}`;

// Gives the answer, or throws an error with the server's message and status.
// It is not `fetch`, which cannot tell how far an upload has come.
export function ask(path, body, onProgress) {
  return new Promise((resolve, reject) => {
    const isForm = body instanceof FormData;
    const bytes = isForm ? [...body.values()].reduce((sum, each) => sum + (each.size ?? 0), 0) : 0;
    if (bytes > +document.documentElement.dataset.maxUpload) {
      throw new Error("An upload may be 256 MiB at most: put the file in the folder instead.");
    }
    const request = Object.assign(new XMLHttpRequest(), { responseType: "json" });
    request.open(body ? "POST" : "GET", url(path));
    request.setRequestHeader("Accept", "application/json");
    if (!isForm) request.setRequestHeader("Content-Type", "application/json");
    if (onProgress) request.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
    request.onerror = () => reject(new Error("The workbench does not answer. Start it again, and open its new address in another tab. Keep this one until its text is safe."));
    request.onload = () => {
      const message = request.response?.error ?? "The workbench failed: its terminal says why.";
      if (request.status === 200) resolve(request.response);
      else reject(Object.assign(new Error(message), { status: request.status }));
    };
    request.send(isForm ? body : JSON.stringify(body));
  });
}

export const root = document.documentElement.dataset.root;

// Gives the answer, or throws an error with the server's message and status.
export async function ask(path, body) {
  const isForm = body instanceof FormData;
  const response = await fetch(root + path, {
    method: body ? "POST" : "GET",
    headers: { Accept: "application/json", ...(isForm ? {} : { "Content-Type": "application/json" }) },
    body: isForm ? body : JSON.stringify(body),
  }).catch(() => {
    throw new Error("The workbench does not answer. Start it again, and open its new address.");
  });
  const answer = await response.json().catch(() => ({ error: "The workbench failed: its terminal says why." }));
  if (!response.ok) throw Object.assign(new Error(answer.error), { status: response.status });
  return answer;
}

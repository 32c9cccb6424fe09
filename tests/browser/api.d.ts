/** The API's documents, for the page's JSDoc. `openapi.d.ts` is made from the OpenAPI document. */
type Api = import("./openapi.js").components["schemas"];

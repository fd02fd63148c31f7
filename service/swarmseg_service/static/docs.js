fetch("openapi.json")
  .then((response) => response.json())
  .then((spec) =>
    SwaggerUIBundle({
      dom_id: "#api",
      spec: { ...spec, servers: [{ url: new URL(".", location).href }] },
      validatorUrl: null,
      requestInterceptor: (request) => ({ ...request, headers: { ...request.headers, "X-Swarmseg-Page": "1" } }),
    }),
  );

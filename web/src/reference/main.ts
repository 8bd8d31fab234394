// The browsable reference of the REST API.
import type { SwaggerUIBundle } from 'swagger-ui-dist';
import bundle from 'swagger-ui-dist/swagger-ui-bundle.js?url';
import 'swagger-ui-dist/swagger-ui.css';
import { ROOT } from '../lib/root';

declare global {
  interface Window {
    SwaggerUIBundle: SwaggerUIBundle;
  }
}

// The library comes built, so it is served as it is and not bundled a second time.
const script = document.createElement('script');
script.src = bundle;
script.onload = async () => {
  const spec = (await (await fetch(`${ROOT}api/v1/openapi.json`)).json()) as object;
  // Colouring a page of the feed takes the browser minutes.
  window.SwaggerUIBundle({
    syntaxHighlight: false,
    spec: { ...spec, servers: [{ url: location.origin + ROOT.slice(0, -1) }] },
    dom_id: '#reference',
    deepLinking: true,
    validatorUrl: null,
  });
};
document.head.append(script);

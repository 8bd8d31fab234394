const icon = document.querySelector<HTMLLinkElement>('link[rel=icon]');

/** The path of the console's root, with its last slash. The page's icon lies there, whatever prefix a proxy adds. */
export const ROOT = new URL('.', icon?.href ?? location.origin).pathname;

// A relative address would move with the page's own.
icon?.setAttribute('href', `${ROOT}favicon.svg`);

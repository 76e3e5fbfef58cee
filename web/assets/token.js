// The operator's token. It is kept in the browser's storage, which unlike a cookie belongs to this port alone.

const KEY = "drover-token";

const address = new URL(location.href);
/** The token of this page's own URL, for as long as storage has not taken it. */
let given = address.searchParams.get("token");

if (given !== null) {
  history.replaceState(null, "", address.pathname + address.hash);
  try {
    localStorage.setItem(KEY, given);
    given = null;
  } catch {
    // Storage is forbidden, so the token lasts until this page is left.
  }
}

/**
 * The header that every request needs. It is read each time, so that signing in in one tab serves the others.
 * @returns {Record<string, string>}
 */
export function authorization() {
  try {
    const token = given ?? localStorage.getItem(KEY);
    return token ? { Authorization: `Bearer ${token}` } : {};
  } catch {
    return {};
  }
}

//! What a spreadsheet saves in place of a formula that failed. Each language has its own words for it,
//! so they are known by their shape.

/// `#REF!`, `#¿NOMBRE?`, `#N/A`, `#NV`, `########` or `Err:502`, which nobody means as text.
pub fn has_failed(cell: &str) -> bool {
    let is_not_available = cell.chars().count() == 4 && cell.chars().nth(2) == Some('/');
    let marked = cell.ends_with(['!', '?']) || is_not_available || cell == "#NV";
    (is_tag(cell, char::is_uppercase) && marked)
        || (cell.len() > 2 && cell.bytes().all(|byte| byte == b'#'))
        || numbered(cell) == Some("Err")
}

/// Those, and the likes of `#YOK`, `#名称?` and `Fehler:502`, which could be a title or a label but not a command or a path.
pub fn may_have_failed(cell: &str) -> bool {
    has_failed(cell) || is_tag(cell, |c| c.is_alphabetic() && !c.is_lowercase()) || numbered(cell).is_some()
}

/// A `#` and one word of such letters.
fn is_tag(cell: &str, is_letter: fn(char) -> bool) -> bool {
    cell.strip_prefix('#').is_some_and(|word| {
        let word = word.trim_start_matches(['¡', '¿']).trim_end_matches(['!', '?']);
        word.starts_with(is_letter) && word.chars().all(|c| is_letter(c) || "/0_.".contains(c))
    })
}

/// The word before one of LibreOffice's numbers for errors.
fn numbered(cell: &str) -> Option<&str> {
    let (word, number) = cell.split_once(':')?;
    let word = word.trim_end();
    let is_word = word.starts_with(char::is_uppercase) && word.chars().all(char::is_alphabetic);
    (is_word && matches!(number.trim_start().parse(), Ok(500..600_u16))).then_some(word)
}

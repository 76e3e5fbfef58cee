//! The shape of JSON text, followed byte by byte without parsing it. Parsed, a value takes some forty
//! times the two bytes that can spell it, so text from outside is measured first.

/// How far some JSON text has got.
#[derive(Debug, Clone, Copy, Default)]
pub struct JsonShape {
    /// How many arrays and objects are open.
    pub depth: usize,
    /// About how many values there have been.
    pub values: usize,
    in_string: bool,
    escaped: bool,
}

impl JsonShape {
    pub fn of(text: &[u8]) -> Self {
        let mut outline = Self::default();
        text.iter().for_each(|&byte| outline.push(byte));
        outline
    }

    pub fn push(&mut self, byte: u8) {
        match (self.in_string, byte) {
            // No string spans lines, so one that is left open hides nothing after its own.
            (_, b'\n') => (self.in_string, self.escaped) = (false, false),
            (true, _) if self.escaped => self.escaped = false,
            (true, b'\\') => self.escaped = true,
            (_, b'"') => self.in_string = !self.in_string,
            (false, b'{' | b'[') => (self.depth, self.values) = (self.depth + 1, self.values + 1),
            (false, b'}' | b']') => self.depth = self.depth.saturating_sub(1),
            (false, b',') => self.values += 1,
            _ => {}
        }
    }
}

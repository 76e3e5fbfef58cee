//! The end of a stream, in bounded memory.

/// The last bytes that were pushed.
#[derive(Debug)]
pub struct Tail {
    bytes: Vec<u8>,
    most: usize,
    cut: bool,
}

impl Tail {
    pub fn new(most: usize) -> Self {
        Self { bytes: Vec::new(), most, cut: false }
    }

    pub fn push(&mut self, piece: &[u8]) {
        let excess = (self.bytes.len() + piece.len()).saturating_sub(self.most);
        let from_held = excess.min(self.bytes.len());
        self.bytes.drain(..from_held);
        self.bytes.extend_from_slice(&piece[excess - from_held..]);
        self.cut |= excess > 0;
    }

    /// As text, trimmed. If its start was cut, it starts with `…` and on a whole character.
    pub fn text(&self) -> String {
        let torn = if self.cut { torn_start(&self.bytes) } else { 0 };
        let text = String::from_utf8_lossy(&self.bytes[torn..]).replace('\0', "\u{fffd}");
        let text = text.trim_end().trim_start_matches(['\n', '\r']);
        if self.cut && !text.is_empty() { format!("…{text}") } else { text.to_owned() }
    }
}

/// How many of the first `bytes` are the rest of a character that was cut.
pub(crate) fn torn_start(bytes: &[u8]) -> usize {
    bytes.iter().take(3).take_while(|&&byte| byte & 0xc0 == 0x80).count()
}

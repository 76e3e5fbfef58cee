//! How text is drawn. Every colour becomes one of a few hues, which a page can keep legible on any background.

/// By their numbers in a terminal's palette, in which red, green and blue are one bit each.
const HUES: [&str; 8] = ["grey", "red", "green", "yellow", "blue", "magenta", "cyan", "white"];

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Style {
    colour: Option<Hue>,
    background: Option<Hue>,
    emphasis: u8,
}

/// An index of `HUES`, plus one, so that an absent one takes no more room.
type Hue = std::num::NonZeroU8;

const BOLD: u8 = 1;
const FAINT: u8 = 2;
const ITALIC: u8 = 4;
const UNDERLINE: u8 = 8;
const INVERSE: u8 = 16;
const EMPHASES: [(u8, &str); 5] =
    [(BOLD, "bold"), (FAINT, "faint"), (ITALIC, "italic"), (UNDERLINE, "underline"), (INVERSE, "inverse")];

impl Style {
    /// Such as `red`, `on-blue` and `bold`.
    pub fn words(self) -> Vec<String> {
        let name = |hue: Hue| HUES[usize::from(hue.get() - 1)];
        let hues =
            [self.colour.map(|hue| name(hue).into()), self.background.map(|hue| format!("on-{}", name(hue)))];
        let emphases = EMPHASES.iter().filter(|(bit, _)| self.emphasis & bit != 0);
        hues.into_iter().flatten().chain(emphases.map(|(_, word)| (*word).into())).collect()
    }

    /// Takes in the parameters of "select graphic rendition".
    pub(crate) fn select(&mut self, parameters: &vte::Params) {
        let mut rest = parameters.iter();
        while let Some(parameter) = rest.next() {
            match *parameter {
                [0] => *self = Self::default(),
                [1] => self.emphasis |= BOLD,
                [2] => self.emphasis |= FAINT,
                [3] => self.emphasis |= ITALIC,
                [24] | [4, 0] => self.emphasis &= !UNDERLINE,
                [4, ..] => self.emphasis |= UNDERLINE,
                [7] => self.emphasis |= INVERSE,
                [22] => self.emphasis &= !(BOLD | FAINT),
                [23] => self.emphasis &= !ITALIC,
                [27] => self.emphasis &= !INVERSE,
                [number @ (30..=37 | 90..=97)] => self.colour = hue(number % 10),
                [number @ (40..=47 | 100..=107)] => self.background = hue(number % 10),
                [39] => self.colour = None,
                [49] => self.background = None,
                [which @ (38 | 48 | 58), ref own @ ..] => {
                    let chosen = match own {
                        [] => extended(rest.by_ref().map(|parameter| parameter[0])),
                        // This form may name a colour space first.
                        [2, _, red, green, blue] => nearest([*red, *green, *blue]),
                        own => extended(own.iter().copied()),
                    };
                    match which {
                        38 => self.colour = chosen,
                        48 => self.background = chosen,
                        _ => {}
                    }
                }
                _ => {}
            }
        }
    }
}

fn hue(number: u16) -> Option<Hue> {
    Hue::new(number as u8 % 8 + 1)
}

/// One of the 256 colours, or one given by its red, green and blue.
fn extended(mut numbers: impl Iterator<Item = u16>) -> Option<Hue> {
    match (numbers.next()?, numbers.next()?) {
        (5, basic @ 0..16) => hue(basic),
        (5, cube @ 16..232) => nearest([36, 6, 1].map(|step| (cube - 16) / step % 6 * 51)),
        (5, grey @ 232..256) => nearest([(grey - 232) * 10 + 8; 3]),
        (2, red) => nearest([red, numbers.next()?, numbers.next()?]),
        _ => None,
    }
}

fn nearest(parts: [u16; 3]) -> Option<Hue> {
    let (least, most) = (*parts.iter().min()?, *parts.iter().max()?);
    if most - least < 40 {
        return hue(if most < 180 { 0 } else { 7 });
    }
    hue((0..3).filter(|&bit| parts[bit] > least.midpoint(most)).map(|bit| 1 << bit).sum())
}

//! What a page of the manual asks to have run.
//!
//! In a `console` block, a line that starts with `$ ` is a command and what follows is its output. In an
//! `sh` block each line is a command, which must succeed. A comment, which readers do not see, says the rest:
//!
//! | Comment | Meaning |
//! | --- | --- |
//! | `given: SCRIPT` | Runs here, and must succeed. `await COMMAND` waits until that succeeds |
//! | `save: PATH` | The next block is written to that file |
//! | `not run: REASON` | In the next block, only the arguments of `drover` are checked |
//! | `needs: NAME…` | Programs that the page needs; `postgres` is a server |

#[derive(Debug)]
pub enum Step {
    Given(String),
    Run { command: String, shown: Option<Vec<String>> },
    Parse(String),
}

impl Step {
    pub fn script(&self) -> String {
        match self {
            Self::Given(script) => format!("set -e\n{script}\nset +e"),
            Self::Run { command, .. } => command.clone(),
            Self::Parse(command) => format!("parse '{}'", command.replace('\'', r"'\''")),
        }
    }

    /// The `drover` commands of `line`, without whatever they are piped into or joined with.
    fn parse(line: &str) -> impl Iterator<Item = Self> {
        let commands =
            line.split(" && ").filter_map(|part| part.split(" | ").find(|part| part.starts_with("drover ")));
        commands.filter_map(|command| command.split(" > ").next()).map(|command| Self::Parse(command.into()))
    }
}

#[derive(Default)]
pub struct Page {
    pub steps: Vec<Step>,
    pub needs: Vec<String>,
}

enum Next {
    Run,
    Parse,
    Save(String),
}

impl Page {
    pub fn read(text: &str) -> Self {
        let (mut page, mut lines, mut next) = (Self::default(), text.lines(), Next::Run);
        while let Some(line) = lines.next() {
            if let Some(start) = line.strip_prefix("<!-- ") {
                let mut comment = start.to_owned();
                while !comment.ends_with("-->") {
                    comment = comment + "\n" + lines.next().expect("a comment ends");
                }
                match comment.trim_end_matches("-->").split_once(':').map(|(kind, rest)| (kind, rest.trim()))
                {
                    Some(("given", script)) => page.steps.push(Step::Given(script.into())),
                    Some(("save", path)) => next = Next::Save(path.into()),
                    Some(("not run", _)) => next = Next::Parse,
                    Some(("needs", names)) => page.needs.extend(names.split(' ').map(str::to_owned)),
                    _ => panic!("this comment means nothing: {comment}"),
                }
            } else if let Some(language) = line.strip_prefix("```") {
                let block: Vec<&str> = lines.by_ref().take_while(|line| *line != "```").collect();
                page.take_block(language, &block, std::mem::replace(&mut next, Next::Run));
            }
        }
        page
    }

    fn take_block(&mut self, language: &str, block: &[&str], next: Next) {
        match (next, language) {
            (Next::Save(path), _) => {
                let content = block.join("\n");
                let mode = if content.starts_with("#!") { 700 } else { 600 };
                let install = format!("install -D -m {mode} /dev/stdin {path} <<'SAVED'\n{content}\nSAVED");
                self.steps.push(Step::Given(install));
            }
            (Next::Parse, _) => {
                self.steps.extend(block.iter().flat_map(|line| Step::parse(line.trim_start_matches("$ "))));
            }
            (Next::Run, "sh") => {
                let commands = block.iter().filter(|line| !line.is_empty());
                self.steps
                    .extend(commands.map(|&command| Step::Run { command: command.into(), shown: None }));
            }
            (Next::Run, "console") => {
                for step in block.chunk_by(|_, line| !line.starts_with("$ ")) {
                    let command = step[0].strip_prefix("$ ").expect("a console block starts with a command");
                    let shown = Some(step[1..].iter().map(|&line| line.into()).collect());
                    self.steps.push(Step::Run { command: command.into(), shown });
                }
            }
            (Next::Run, _) => {}
        }
    }
}

//! The agent for launchd. Its keys are those of launchd.plist(5).

use std::path::Path;

use ops::board::{Code, Result, text};

pub const PATH: &str = "~/Library/LaunchAgents/drover.plist";

pub fn agent(program: &Path, home: &Path, variables: &[(&str, String)]) -> Result<String> {
    let (program, home) = (escaped(&program.to_string_lossy())?, escaped(&home.to_string_lossy())?);
    let mut environment = String::new();
    for (name, value) in variables {
        environment += &format!("    <key>{name}</key><string>{}</string>\n", escaped(value)?);
    }
    Ok(format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
  <key>Label</key><string>drover</string>
  <key>ProgramArguments</key>
  <array><string>{program}</string><string>daemon</string><string>--home</string><string>{home}</string></array>
  <key>EnvironmentVariables</key>
  <dict>
{environment}  </dict>
  <key>RunAtLoad</key><true/>
  <!-- A daemon that dies is started again. One that was stopped stays down. -->
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <!-- Only the daemon is stopped. Its workers run on, and the next daemon adopts them. -->
  <key>AbandonProcessGroup</key><true/>
  <!-- Otherwise launchd throttles the CPU and the disk of all the workers. -->
  <key>ProcessType</key><string>Interactive</string>
  <!-- Workers get this limit too, in place of 256. -->
  <key>SoftResourceLimits</key><dict><key>NumberOfFiles</key><integer>10240</integer></dict>
</dict>
</plist>
"#
    ))
}

fn escaped(given: &str) -> Result<String> {
    if given.contains(|c: char| c.is_control() || text::is_terminal_control(c)) {
        return Code::InvalidInput.fail(format!(
            "{} has a control character, which an agent cannot hold; rename it",
            text::quote(given)
        ));
    }
    Ok(given.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"))
}

//! Gates on a small repository, with the real scanners and the shipped ScanTypes under `scanmill run`.

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};
use scanmill_e2e::{Invocation, Printed};
use scanmill_testkit::tools::Tool;
use scanmill_testkit::{scratch_dir, workspace_path};
use tempfile::TempDir;

const PASSWORD: &str = "madeUpPw42";
const RULES: &str = "rules:
- {id: no-eval, pattern: eval(...), message: Avoid eval, languages: [python], severity: ERROR}
- {id: token, pattern-regex: 'ghp_[0-9A-Za-z]{36}', message: A token, languages: [python], severity: ERROR}";

/// In the shape of a GitHub token, and put together here so that no scanner finds it in this file.
fn token(ending: char) -> String {
    format!("{}_aB3dE5gH7jK9mN1pQ2sT4vW6yZ8bC0eF2hJ{ending}", "ghp")
}

fn code(token: &str) -> String {
    format!("import os\nA = '{PASSWORD}'; B = '{token}'\neval(os.environ['X'])\n")
}

struct Project {
    folder: TempDir,
    scanner: Tool,
    name: &'static str,
    /// Those before the path.
    parameters: &'static str,
}

impl Project {
    fn new(scanner: Tool, name: &'static str, parameters: &'static str) -> Result<Self> {
        let folder = scratch_dir()?;
        ["code", "empty"].iter().try_for_each(|name| fs::create_dir(folder.path().join(name)))?;
        fs::write(folder.path().join("rules.yaml"), RULES)?;
        fs::copy(workspace_path(&format!("deploy/scanners/{name}.yaml")), folder.path().join("type.yaml"))?;
        Ok(Self { folder, scanner, name, parameters })
    }

    fn write(&self, code: &str) -> Result<()> {
        Ok(fs::write(self.folder.path().join("code/app.py"), code)?)
    }

    fn commit(&self, code: &str) -> Result<()> {
        self.write(code)?;
        let script =
            "git init -q && git add . && git -c user.name=test -c user.email=test@test commit -qm change";
        ensure!(
            Command::new("sh")
                .args(["-c", script])
                .current_dir(self.folder.path().join("code"))
                .status()?
                .success()
        );
        Ok(())
    }

    async fn run(&self, path: &str, flags: &str, code: i32) -> Result<Printed> {
        let Self { name, parameters, .. } = self;
        let scan = format!(
            "{{apiVersion: execution.securecodebox.io/v1, kind: Scan, metadata: {{name: gate}},
              spec: {{scanType: {name}, parameters: [{parameters}, {path}]}}}}"
        );
        fs::write(self.folder.path().join("scan.yaml"), scan)?;
        let line = format!("run type.yaml scan.yaml --fail-on high {flags}");
        Invocation::offline(self.folder.path(), &[self.scanner], line.trim_end())?.exits(code).await
    }

    async fn tells_the_truth(&self, for_empty: &str, for_wrong_path: &str) -> Result<()> {
        self.write("import os\n")?;
        self.run("code", "", 0).await?;

        self.commit(&code(&token('4')))?;
        let first = self.run("code", "", 3).await?;
        first.says(&["app.py:2"])?;
        let kept = fs::read_to_string(self.folder.path().join("findings.json"))?;
        for text in [&kept, &first.stdout, &first.stderr] {
            ensure!(!text.contains(&token('4')[4..]) && !text.contains(PASSWORD), "{text}");
        }

        self.commit(&format!("# moved\n{}", code(&token('4'))))?;
        self.run("code", "--baseline findings.json", 0).await?;
        self.commit(&format!("# moved\n{}", code(&token('5'))))?;
        for _ in 0..2 {
            self.run("code", "--baseline findings.json", 3).await?.says(&["Failed on 1 new finding"])?;
        }

        self.run("empty", "", 4).await?.says(&["but incomplete", for_empty])?;
        self.run("wrong", "", 4).await?.says(&[for_wrong_path]).map(drop)
    }
}

#[tokio::test]
async fn gitleaks_on_a_folder() -> Result<()> {
    let project = Project::new(Tool::Gitleaks, "gitleaks", "dir, --verbose")?;
    project.tells_the_truth("scanned ~0 bytes", "no such file or directory").await
}

#[tokio::test]
async fn semgrep() -> Result<()> {
    let project = Project::new(Tool::Semgrep, "semgrep", "--config, rules.yaml")?;
    project.tells_the_truth("Targets scanned: 0", "Invalid scanning root").await
}

#[tokio::test]
async fn trivy() -> Result<()> {
    let project = Project::new(Tool::Trivy, "trivy", "fs, --scanners, secret")?;
    project.tells_the_truth("Number of language-specific files num=0", "no such file or directory").await
}

#[tokio::test]
async fn gitleaks_on_a_history_fails_when_git_does_and_its_digests_are_the_parser_s() -> Result<()> {
    let project = Project::new(Tool::Gitleaks, "gitleaks", "git")?;
    project.run("empty", "", 4).await?.says(&["Errored", "not a git repository"])?;

    project.commit(&code(&token('4')))?;
    project.run("--redact=0, code", "-o json", 3).await?.says(&[&token('4')])?;
    // The line comes back in a later commit.
    project.commit("import os\n")?;
    project.commit(&code(&token('4')))?;
    project.run("code", "--baseline findings.json", 0).await?.says(&["2 unchanged"])?;
    project.commit(&code(&token('5')))?;
    project.run("code", "--baseline findings.json", 3).await.map(drop)
}

//! Takes the images to where nodes find them.

use std::process::Command;

use anyhow::Result;
use scanmill_release::{Arch, Build, Image, Program, VERSION, run};
use tempfile::NamedTempFile;

pub struct Images(Vec<(Program, Arch, Image)>);

impl Images {
    pub fn build(build: &Build, arches: &[Arch]) -> Result<Self> {
        let wanted = arches.iter().flat_map(|&arch| Program::ALL.map(|program| (program, arch)));
        let image = |(program, arch)| {
            Ok((program, arch, Image::of(program, &build.for_linux(program, arch)?, arch)?))
        };
        Ok(Self(wanted.map(image).collect::<Result<_>>()?))
    }

    /// A tag that other contents never have, so that no node runs an image that it pulled before.
    pub fn own_tag(&self) -> String {
        let mut tag = format!("{VERSION}-");
        self.0.iter().for_each(|(.., image)| tag.push_str(&image.id()[..8]));
        tag
    }

    /// Each is pushed as `TAG-ARCH`, and `TAG` is the index of those.
    pub fn push(&self, repository: &str, tag: &str) -> Result<()> {
        for program in Program::ALL {
            let index = format!("{}:{tag}", program.repository(repository));
            let mut append = Command::new("crane");
            append.args(["index", "append", "--docker-empty-base", "--tag", &index]);
            for (_, arch, image) in self.0.iter().filter(|(of, ..)| *of == program) {
                let name = format!("{index}-{}", arch.name());
                run(Command::new("crane").arg("push").arg(saved(image, &name)?.path()).arg(&name))?;
                append.args(["--manifest", &name]);
            }
            run(&mut append)?;
        }
        Ok(())
    }

    pub fn load_into_kind(&self, cluster: &str, repository: &str, tag: &str) -> Result<()> {
        self.0.iter().try_for_each(|(program, _, image)| {
            let archive = saved(image, &format!("{}:{tag}", program.repository(repository)))?;
            run(Command::new("kind").args(["load", "image-archive", "--name", cluster]).arg(archive.path()))
        })
    }
}

fn saved(image: &Image, name: &str) -> Result<NamedTempFile> {
    let archive = NamedTempFile::new()?;
    image.save(name, archive.path()).map(|()| archive)
}

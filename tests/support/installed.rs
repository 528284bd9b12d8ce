//! The program as it stands once installed somewhere.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::World;

impl World {
    /// Puts the program at `PREFIX/bin/tmt`, and gives that path.
    pub fn install_under(&self, prefix: impl AsRef<Path>) -> String {
        let program = self.root.join(prefix).join("bin/tmt");
        fs::create_dir_all(program.parent().unwrap()).unwrap();
        let mut copy = Command::new("cp");
        assert!(copy.arg(env!("CARGO_BIN_EXE_tmt")).arg(&program).status().unwrap().success());
        program.to_str().unwrap().to_owned()
    }

    /// A path under `HOME`.
    pub fn at(&self, path: &str) -> PathBuf {
        self.home.join(path)
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.home.join(path);
        let Ok(text) = fs::read_to_string(&path) else { panic!("cannot read {}", path.display()) };
        text
    }
}

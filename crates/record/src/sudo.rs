//! Recording as root on another user's behalf.

use tracewell_store::journal::Owner;

/// The user who called sudo, if we run under it.
pub fn caller() -> Option<Owner> {
    let id = |name| std::env::var(name).ok()?.parse().ok();
    #[cfg(unix)]
    rustix::process::geteuid().is_root().then_some(())?;
    id("SUDO_UID").zip(id("SUDO_GID"))
}

/// Root does not write where a link of some other user's points, whatever the kernel's `protected_symlinks` says.
#[cfg(unix)]
pub fn refuse_others_links(folder: &std::path::Path) -> std::io::Result<()> {
    use std::os::unix::fs::MetadataExt;
    let is_others = |user: u32| user != 0 && caller().is_none_or(|(caller, _)| user != caller);
    let is_planted = |path: &&std::path::Path| {
        path.symlink_metadata().is_ok_and(|about| about.is_symlink() && is_others(about.uid()))
    };
    match folder.ancestors().find(is_planted).filter(|_| rustix::process::geteuid().is_root()) {
        Some(link) => Err(std::io::Error::other(format!("{} is another user's link", link.display()))),
        None => Ok(()),
    }
}

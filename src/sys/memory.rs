//! Holding little memory through a long sleep.

/// Returns a heap that long texts have grown. One of the usual size would only be grown again.
pub(crate) fn trim_heap() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: neither call takes a pointer.
    unsafe {
        if libc::mallinfo().fordblks > 512 << 10 {
            libc::malloc_trim(0);
        }
    }
}

/// Unmaps our code and the C library's. What is used again comes back from the system's cache.
pub(crate) fn unmap_code() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: the callback ignores the null pointer.
    unsafe {
        libc::dl_iterate_phdr(Some(glibc::unmap), std::ptr::null_mut());
    }
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod glibc {
    use std::ffi::{CStr, c_int, c_void};

    pub(super) unsafe extern "C" fn unmap(
        object: *mut libc::dl_phdr_info,
        _: usize,
        _: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader gives a valid record, with a C string and that many headers.
        let (base, name, segments) = unsafe {
            let object = &*object;
            let segments = std::slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into());
            (object.dlpi_addr, CStr::from_ptr(object.dlpi_name).to_string_lossy(), segments)
        };
        // Another library may have code that was patched as it was loaded. Ours has no name.
        if !name.is_empty() && !name.contains("/libc.so") && !name.contains("/ld-linux") {
            return 0;
        }
        // SAFETY: the call takes no pointer.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        for segment in segments {
            // Only whole pages, since one at its edge may be shared with a segment that is written.
            let start = (base + segment.p_vaddr) as usize;
            let (start, end) = (start.next_multiple_of(page), start + segment.p_filesz as usize);
            let length = end.saturating_sub(start) / page * page;
            if segment.p_type == libc::PT_LOAD && segment.p_flags & libc::PF_W == 0 {
                // SAFETY: these pages were never written, so they are read again as they were.
                unsafe { libc::madvise(start as *mut c_void, length, libc::MADV_DONTNEED) };
            }
        }
        0
    }
}

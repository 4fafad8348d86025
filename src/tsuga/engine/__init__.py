"""CmdStan: the toolchain, the compile cache and sampling."""

package sql_test

import "syscall"

// endWithParent keeps a server from outliving tests that crash or time out.
func endWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }

//go:build !linux

package sql_test

import "syscall"

func endWithParent(*syscall.SysProcAttr) {}

package runner

import "os"

// inheritedFiles returns nothing, since a command on Windows gets only the standard streams.
func inheritedFiles() []*os.File { return nil }

func trackDescriptors([]*os.File) descriptors { return nil }

// reopen returns the file itself, which is then rewound for all who share it.
func reopen(file *os.File) *os.File { return file }

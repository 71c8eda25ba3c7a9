module gochannelleak

go 1.19

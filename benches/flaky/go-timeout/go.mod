module gotimeout

go 1.19

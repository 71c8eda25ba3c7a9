module golostwakeup

go 1.19

# A binary whose tables are cut off or overwritten still runs. Its samples are [unknown] in that image.
section_headers=$(readelf -h "$(command -v burn)" | awk '/Start of section headers/ { print $5 }')
head -c $((section_headers + 100)) "$(command -v burn)" >truncated
cp "$(command -v burn)" corrupt
head -c 2000 /dev/zero | tr '\0' '\377' | dd of=corrupt bs=1 seek="$section_headers" conv=notrunc status=none
chmod +x truncated

for program in truncated corrupt; do
	exits 0 proffs run --report image/$program/methods -- ./$program 200
	is "$(pct '[unknown]' stderr)" 100
	has "^# .*/$program" stderr
done

package aot_test

import (
	"errors"
	"fmt"
	"log"
	"slices"

	"github.com/proffs/proffs/jit/aot"
)

func ExampleLoad() {
	m, err := aot.Load("testdata/dumped.map", aot.Options{})
	if err != nil {
		log.Fatal(err)
	}
	kind, class := m.Kinds[1], m.Classes[0]
	fmt.Printf("%s: %d objects, %d bytes\n", kind.Name, kind.Objects, kind.Bytes)
	fmt.Printf("%s: %d methods, %d trained\n", class.Name, class.Methods, class.Trained)
	for _, method := range m.Methods {
		if method.Training == aot.Yes {
			fmt.Println("trained to tier", method.TopTier, method.Signature)
		}
	}
	for _, counters := range m.Counters {
		if counters.Reach == aot.FromMethod {
			fmt.Println("counters that training did not save:", counters.Method)
		}
	}
	// Output:
	// Method: 3 objects, 264 bytes
	// shop.Cart: 3 methods, 1 trained
	// trained to tier 3 long shop.Cart.total(int)
	// counters that training did not save: long shop.Cart.total(java.lang.String)
}

func ExampleError() {
	_, err := aot.Load("testdata/dumped.map", aot.Options{MaxBytes: 100})
	if refused, ok := errors.AsType[*aot.Error](err); ok && refused.Fault == aot.TooLarge {
		fmt.Println(refused)
	}
	// Output: testdata/dumped.map has more classes and methods than fit in the memory allowed for maps
}

// Several maps can share one budget.
func ExampleMap_Bytes() {
	budget := 1 << 20
	for _, path := range []string{"testdata/dumped.map", "testdata/named.map"} {
		m, err := aot.Load(path, aot.Options{MaxBytes: budget})
		if err != nil {
			log.Fatal(err)
		}
		budget -= m.Bytes()
	}
	fmt.Println(budget>>10, "KiB left")
	// Output: 1023 KiB left
}

func ExampleCompare() {
	const total = "long shop.Cart.total(int)"
	training := &aot.Map{Methods: []aot.Method{{Signature: total, Profile: aot.Profile{Data: aot.Yes}}}}
	cache := &aot.Map{Methods: []aot.Method{{Signature: total}, {Signature: "void shop.Cart.clear()"}}}

	c := aot.Compare(cache, training)
	for _, d := range c.Differences {
		if d.Base.Data == aot.Yes && d.This.Data == aot.No {
			fmt.Println("lost its MethodData:", d.Signature)
		}
	}
	fmt.Println(c.OnlyThis, "only in the cache,", c.OnlyBase, "only in training")
	// Output:
	// lost its MethodData: long shop.Cart.total(int)
	// 1 only in the cache, 0 only in training
}

func ExampleMap_Cover() {
	m, err := aot.Load("testdata/dumped.map", aot.Options{})
	if err != nil {
		log.Fatal(err)
	}
	sampled := []string{"shop.Cart.total", "shop.Cart.clear", "shop.Till.pay"}
	for i, match := range m.Cover(sampled) {
		fmt.Println(sampled[i], match.State, "mixed:", match.Mixed)
	}
	// Output:
	// shop.Cart.total trained mixed: true
	// shop.Cart.clear cached mixed: false
	// shop.Till.pay absent mixed: false
}

func ExampleByName() {
	signatures := []string{"long shop.Cart.total(int)", "void shop.Cart.clear()"}
	slices.SortFunc(signatures, aot.ByName)
	fmt.Println(signatures[0])
	// Output: void shop.Cart.clear()
}

func ExampleIsJava() {
	fmt.Println(aot.IsJava("shop.Cart.total", "shop/Cart.java"))
	fmt.Println(aot.IsJava("Cart.total", "/srv/shop/cart.py"))
	fmt.Println(aot.IsJava("Interpreter", ""))
	// Output:
	// true
	// false
	// false
}
